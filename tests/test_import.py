import subprocess
import sys


def test_importing_loads_only_the_standard_library_and_no_database():
    code = """
import sys
before = set(sys.modules)
from reflexion import Reflexion, actors, evaluators, models, reflectors, testing
new = {name.partition(".")[0] for name in set(sys.modules) - before}
print(sorted(new - (set(sys.stdlib_module_names) - {"sqlite3", "http"})))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "['reflexion']"


def test_the_library_writes_nothing_by_itself(tmp_path):
    code = (
        "import reflexion; assert reflexion.Reflexion(str, reflexion.evaluators.Exact('t'), str).run_sync('t').passed"
    )
    subprocess.run([sys.executable, "-B", "-c", code], env={"HOME": str(tmp_path)}, check=True)
    assert list(tmp_path.iterdir()) == []
