"""SARIF, the JSON format of static analysers."""

import json
import re
from itertools import islice
from typing import Any
from urllib.parse import unquote

from reflexion.core.values import Check
from reflexion.parsing.reports.lines import MOST, finding

_START = re.compile(r"^\{", re.MULTILINE)
_TRIES = 5  # objects that may be printed ahead of the log


def read_sarif(printed: str) -> list[Check]:
    """Return a failed check for each result, or nothing if `printed` has no complete SARIF log."""
    if '"runs"' not in printed:
        return []
    for start in islice(_START.finditer(printed), _TRIES):
        try:
            log, _ = json.JSONDecoder().raw_decode(printed, start.start())
            results = [(result, run) for run in log["runs"] for result in run.get("results") or ()]
            return [_check(result, run) for result, run in results[:MOST] if _is_fault(result)]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue
    return []


def _is_fault(result: dict[str, Any]) -> bool:
    return result.get("kind", "fail") == "fail" and not result.get("suppressions")


def _check(result: dict[str, Any], run: dict[str, Any]) -> Check:
    code = result.get("ruleId") or result.get("rule", {}).get("id", "")
    if not code and result.get("ruleIndex", -1) >= 0:
        code = run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"]
    location = (result.get("locations") or [{}])[0].get("physicalLocation", {})
    path = unquote(location.get("artifactLocation", {}).get("uri", "")).removeprefix("file://")
    region = location.get("region", {})
    position = [str(region[name]) for name in ("startLine", "startColumn") if name in region]
    found = region.get("snippet", {}).get("text", "")
    return finding(path, position, str(code), str(result["message"].get("text", "")), found.strip())
