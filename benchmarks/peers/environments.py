"""A scratch environment for each peer, installed from PyPI at the first use."""

import os
import subprocess
import sys
from pathlib import Path

from common import RESULTS

PEERS = {
    "loomflow": ["loomflow[openai]==0.20.0"],
    "dspy": ["dspy==3.5.1"],
    "ace": ["ace-framework==0.13.0"],
    "langgraph": ["langgraph==1.3.6", "langchain-openai"],
}
PYTHONS = {"ace": ">=3.12"}  # for a peer that may not run on ours


def offline(scratch: str) -> dict[str, str]:
    """Left alone, dspy fetches a price list, loomflow embeds with OpenAI's key, and LangGraph may send traces."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("OPENAI", "LANGS", "LANGC"))}
    return kept | {"LITELLM_LOCAL_MODEL_COST_MAP": "true", "DSPY_CACHEDIR": scratch}


def python_with(peer: str) -> Path:
    uv, folder = Path(sys.executable).with_name("uv"), RESULTS / "peers" / peer
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", PYTHONS.get(peer, sys.executable), folder], check=True)
    subprocess.run(
        [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, *PEERS[peer]], check=True
    )
    return python
