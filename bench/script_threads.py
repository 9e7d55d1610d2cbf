"""The program whose traces the XRay and uftrace.data suites read: Duktape, running a script on several threads."""
import subprocess
from pathlib import Path

DUKTAPE = Path("/usr/share/duktape")


def build(folder: Path, name: str, *compiler: str) -> Path:
    """It takes a number of rounds and of threads, and for XRay's flight recorder a third argument: its options."""
    program = folder / name
    if not program.exists():
        subprocess.run([*compiler, "-O2", "-g", "-pthread", f"-I{DUKTAPE}", "-o", program,
                        Path(__file__).with_name("script_threads.c"), DUKTAPE / "duktape.c", "-lm"], check=True)
    return program
