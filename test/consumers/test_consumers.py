"""Each route into a user's project. `.tools/check_package.py` runs these, and says which build to install."""

import os
import shutil
from pathlib import Path

import pytest
from projects import GPU_TARGET, Package, Project, attempt, commit_working_tree, files_in, succeed

import oldest
from process import ROOT, find_nvcc

Folders = pytest.TempPathFactory
SMALLEST_BUILD = ["-Dauto_features=disabled", "-Ddtypes=bf16", f"-Dgpu_targets={GPU_TARGET}"]


@pytest.fixture(scope="session")
def package(tmp_path_factory: Folders) -> Package:
    return Package.install("meson", Path(os.environ["LOGITKIT_BUILD"]), tmp_path_factory.mktemp("package"))


@pytest.fixture(scope="session")
def repository(tmp_path_factory: Folders) -> Path:
    folder = tmp_path_factory.mktemp("repository")
    commit_working_tree(folder)
    return folder


@pytest.fixture(scope="session")
def release(repository: Path, tmp_path_factory: Folders) -> Path:
    """The unpacked archive of `meson dist`, which `oldest_toolchain` builds in place of Meson's own check."""
    folder = tmp_path_factory.mktemp("release")
    succeed(["meson", "setup", *SMALLEST_BUILD, "build", repository], folder)
    succeed(["meson", "dist", "--no-tests", "-C", "build"], folder)
    (archive,) = folder.glob("build/meson-dist/logitkit-*.tar.xz")
    succeed(["tar", "-xf", archive], folder)
    return folder / archive.name.removesuffix(".tar.xz")


@pytest.fixture(scope="session")
def pkg_config(package: Package, tmp_path_factory: Folders) -> Project:
    return Project.copy("pkg-config", tmp_path_factory.mktemp("consumer")).build(package.variables)


@pytest.fixture(scope="session")
def cmake(package: Package, tmp_path_factory: Folders) -> Project:
    return Project.copy("cmake", tmp_path_factory.mktemp("consumer")).build(package.variables)


@pytest.fixture(scope="session")
def wrap(repository: Path, tmp_path_factory: Folders) -> Project:
    project = Project.copy("wrap", tmp_path_factory.mktemp("consumer"))
    project.replace("file:///path/to/logitkit", repository.as_uri())
    # An installed logitkit would be taken before the wrap.
    nothing_installed = {"PKG_CONFIG_LIBDIR": str(project.folder), "PKG_CONFIG_PATH": "", "CMAKE": "false"}
    # Even with --unoptimised-kernels, one build must get through the optimiser.
    return project.build(nothing_installed | {"NVCC_APPEND_FLAGS": ""})


@pytest.fixture(scope="session")
def headers(release: Path, tmp_path_factory: Folders) -> Project:
    project = Project.copy("headers", tmp_path_factory.mktemp("consumer"))
    shutil.copytree(release, project.folder / "logitkit")
    return project.build()


@pytest.fixture(scope="session")
def oldest_toolchain(release: Path, tmp_path_factory: Folders) -> Project:
    folder = tmp_path_factory.mktemp("oldest")
    toolchain = {"PATH": os.pathsep.join([str(oldest.TOOLKIT / "bin"), os.environ["PATH"]])}
    toolchain |= dict.fromkeys(["CUDA_HOME", "CUDA_PATH"], str(oldest.TOOLKIT))
    log = succeed(
        [oldest.MESON, "setup", *SMALLEST_BUILD, "-Dwerror=true", "build", release], folder, toolchain
    )
    assert "(nvcc 12.9." in log
    succeed(["ninja", "-C", "build"], folder, toolchain)
    # A newer toolkit on the compiler's own search path could supply a header that the old one lacks.
    included = {Path(word) for word in succeed(["ninja", "-C", "build", "-t", "deps"], folder).split()}
    newer = find_nvcc().parents[1]
    assert [path for path in included if path.resolve().is_relative_to(newer)] == []
    package = Package.install(oldest.MESON, folder / "build", folder)
    return Project.copy("pkg-config", folder).build(toolchain | package.variables)


@pytest.mark.parametrize("route", ["pkg_config", "cmake", "wrap", "headers", "oldest_toolchain"])
def test_draws_the_right_tokens(route: str, request: pytest.FixtureRequest) -> None:
    request.getfixturevalue(route).check_the_tokens()


@pytest.mark.parametrize("route", ["pkg_config", "cmake", "wrap", "oldest_toolchain"])
def test_diagnostics_find_a_nan(route: str, request: pytest.FixtureRequest) -> None:
    assert request.getfixturevalue(route).output_of("diagnose") == "2"


@pytest.mark.parametrize("route", ["pkg_config", "cmake", "oldest_toolchain"])
def test_c_loads_the_shared_library(route: str, request: pytest.FixtureRequest) -> None:
    assert request.getfixturevalue(route).output_of("from_c") == "bf16"


def test_a_missing_gpu_fails_where_one_is_required(pkg_config: Project) -> None:
    variables = {"CUDA_VISIBLE_DEVICES": "", "LOGITKIT_REQUIRE_GPU": "1"}
    outcome = attempt([pkg_config.program("app")], pkg_config.folder, variables)
    assert (outcome.returncode, outcome.stdout) == (1, "LOGITKIT_REQUIRE_GPU=1, and no GPU\n")


def test_every_header_is_installed(package: Package) -> None:
    wanted = files_in(ROOT / "include" / "logitkit") | files_in(ROOT / "detail" / "logitkit")
    assert files_in(package.prefix / "include" / "logitkit") == wanted


def test_the_package_names_no_absolute_path_but_the_toolkit(package: Package) -> None:
    files = [*package.prefix.rglob("*.pc"), *package.prefix.rglob("*.cmake")]
    lines = [line for file in files for line in file.read_text().splitlines() if not line.startswith("#")]
    starts = ("=/", " /", '"/', "-I/", "-L/", "-isystem/")
    assert [line.partition("=")[0] for line in lines if any(start in line for start in starts)] == [
        "cuda_root"
    ]


def test_pkg_config_takes_another_toolkit(package: Package) -> None:
    command = ["pkg-config", "--define-variable=cuda_root=/elsewhere", "--cflags", "--libs", "logitkit"]
    flags = succeed(command, package.prefix, package.variables).split()
    outside = [flag[:13] for flag in flags if "/" in flag and str(package.prefix) not in flag]
    assert outside == ["-I/elsewhere/", "-L/elsewhere/"]


def test_cmake_builds_from_the_headers_alone(cmake: Project) -> None:
    assert cmake.output_of("seed") == "states is null or misaligned"


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ("", True),
        ("0.1.0 EXACT", True),
        ("0.0...<1", True),
        ("0.0", False),
        ("0.2", False),
        ("0...<0.1", False),
    ],
)
def test_cmake_checks_the_version(wanted: str, found: bool, package: Package, tmp_path: Path) -> None:
    project = Project.copy("cmake", tmp_path)
    start = (project.folder / "CMakeLists.txt").read_text().partition("find_package")[0]
    (project.folder / "CMakeLists.txt").write_text(f"{start}find_package(logitkit {wanted} REQUIRED)\n")
    outcome = attempt(["sh", "-e", "build.sh"], project.folder, package.variables)
    assert (outcome.returncode == 0) == found, outcome.stdout
    assert ("requested version" in " ".join(outcome.stdout.split())) != found


def test_a_wrap_builds_only_its_dtypes_and_optimises_them(wrap: Project) -> None:
    assert [path.name for path in wrap.folder.rglob("*sample_*.cu.o")] == ["detail_sample_bf16.cu.o"]
    commands = succeed(["ninja", "-C", "build", "-t", "commands", "app"], wrap.folder).splitlines()
    (flags,) = [command.split() for command in commands if command.endswith("sample_bf16.cu")]
    assert "-G" not in flags
    assert {"-O3", "-DNDEBUG"} <= set(flags)


def test_the_release_has_every_file(repository: Path, release: Path) -> None:
    assert files_in(release) == {file for file in files_in(repository) if file.parts[0] != ".git"}
