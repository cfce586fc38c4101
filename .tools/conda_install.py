"""Usage: conda_install.py PREFIX CACHE NAME==VERSION...

Installs conda-forge packages without their dependencies, which keeps conda's libstdc++ off the link path.
"""

import asyncio
import sys
from pathlib import Path

import rattler


async def install(prefix: Path, cache: Path, specs: list[str]) -> None:
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    names = {spec.partition("==")[0] for spec in specs}
    wanted = [record for record in records if record.name.normalized in names]
    await rattler.install(wanted, prefix, cache_dir=cache / "packages", show_progress=False)
    # The installer writes the prefix unescaped, which breaks where the path has a space.
    for package in prefix.glob("*/pkgconfig/*.pc"):
        package.write_text(package.read_text().replace(str(prefix), "${pcfiledir}/../.."))


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]))
