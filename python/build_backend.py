"""A PEP 517 backend that puts the lamina program in a wheel. It needs only Go, and builds for GOOS and GOARCH.

usage: build_backend.py DIRECTORY
"""

import base64
import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import tomllib

PACKAGE_ROOT = Path(__file__).resolve().parent
REPOSITORY = PACKAGE_ROOT.parent

# The program is static, so one Linux wheel serves glibc and musl. Go 1.27 needs macOS 13.
PLATFORM_TAGS = {
    "linux/amd64": "manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_13_0_x86_64",
    "darwin/arm64": "macosx_13_0_arm64",
    "windows/amd64": "win_amd64",
    "windows/arm64": "win_arm64",
}


def run_command(*command: str) -> bytes:
    return subprocess.run(command, cwd=REPOSITORY, env=os.environ | {"CGO_ENABLED": "0"}, stdout=subprocess.PIPE, check=True).stdout


def read_licenses() -> bytes:
    """Return the licenses of the linked modules, which must be distributed with the program."""
    template = "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}"
    text = b""
    for line in sorted(set(run_command("go", "list", "-deps", "-f", template, "./cmd/lamina").decode().splitlines()) - {""}):
        module, directory = line.split(" ", 1)
        files = sorted(f for f in Path(directory).iterdir() if f.is_file() and f.name.lower().startswith(("licen", "notice", "copying")))
        text += f"\n==== {module}\n\n".encode() + b"".join(f.read_bytes() for f in files)
    return text


def build_program(version: str) -> bytes:
    """Any flags, such as -tags=embedwasm, come from GOFLAGS."""
    cli_package = run_command("go", "list", "./cmd/internal/cli").decode().strip()
    with tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "lamina")
        run_command("go", "build", "-ldflags", f"-s -w -X {cli_package}.version=v{version}", "-o", str(program), "./cmd/lamina")
        return program.read_bytes()


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    project = tomllib.loads((PACKAGE_ROOT / "pyproject.toml").read_text())["project"]
    system, architecture = run_command("go", "env", "GOOS", "GOARCH").decode().split()
    tags, name = PLATFORM_TAGS[f"{system}/{architecture}"], f"{project['name']}-{project['version']}"
    metadata = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {project['version']}",
        f"Summary: {project['description']}",
        f"License-Expression: {project['license']}",
        "License-File: LICENSE",
        "License-File: THIRD-PARTY-LICENSES",
        f"Requires-Python: {project['requires-python']}",
        *(f"Requires-Dist: {requirement}" for requirement in project["dependencies"]),
    ]
    wheel = ["Wheel-Version: 1.0", "Generator: lamina", "Root-Is-Purelib: false", *(f"Tag: py3-none-{tag}" for tag in tags.split("."))]
    program = f"{name}.data/scripts/lamina{'.exe' * (system == 'windows')}"
    files = {f"lamina/{path.name}": path.read_bytes() for path in sorted((PACKAGE_ROOT / "lamina").iterdir()) if path.is_file()}
    files |= {
        program: build_program(project["version"]),
        f"{name}.dist-info/licenses/LICENSE": (REPOSITORY / "LICENSE").read_bytes(),
        f"{name}.dist-info/licenses/THIRD-PARTY-LICENSES": read_licenses(),
        f"{name}.dist-info/METADATA": "\n".join([*metadata, ""]).encode(),
        f"{name}.dist-info/WHEEL": "\n".join([*wheel, ""]).encode(),
    }
    record = "".join(
        f"{path},sha256={base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b'=').decode()},{len(data)}\n"
        for path, data in files.items()
    )
    files[f"{name}.dist-info/RECORD"] = f"{record}{name}.dist-info/RECORD,,\n".encode()
    file_name = f"{name}-py3-none-{tags}.whl"
    with zipfile.ZipFile(Path(wheel_directory, file_name), "w") as archive:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)  # Its fixed date makes the wheel reproducible.
            entry.create_system, entry.external_attr = 3, (0o100755 if path == program else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return file_name


if __name__ == "__main__":
    print(Path(sys.argv[1], build_wheel(sys.argv[1])))
