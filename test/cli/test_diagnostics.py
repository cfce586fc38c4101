"""The diagnostics against numpy and nvidia-smi, and what the environment switches in a new process."""

import os
import subprocess

import numpy as np
import pytest

NUMPY_DTYPES = ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?"]
LAUNCHES = ["scan", "summary", "compare", "stall", "seed", "sample"]


@pytest.fixture
def drive(examples):
    """Runs a driver. A variable that is given as None is unset."""

    def run(name, *arguments, **variables):
        environment = {key: value for key, value in (os.environ | variables).items() if value is not None}
        command = [examples.parent / "test" / "cli" / name, *map(str, arguments)]
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=120, check=False
        )

    return run


@pytest.fixture
def on_host(drive):
    return lambda *arguments: drive("tensor_driver", *arguments, CUDA_VISIBLE_DEVICES="")


@pytest.fixture
def on_gpu(drive, gpu_sample):
    return lambda *arguments: drive("tensor_driver", *arguments)


@pytest.fixture(params=["on_host", "on_gpu"])
def anywhere(request):
    return request.getfixturevalue(request.param)


def any_values(rng, dtype, shape):
    """Every bit pattern is as likely as any other."""
    if dtype == "?":
        return rng.random(shape) < 0.5
    return (
        rng.integers(256, size=(*shape, np.dtype(dtype).itemsize), dtype=np.uint8).view(dtype).reshape(shape)
    )


def assert_survives(run, folder, saved, expected, *raw_bytes_as):
    np.save(folder / "in.npy", saved)
    outcome = run("copy", folder / "in.npy", folder / "out.npy", folder / "out.txt", *raw_bytes_as)
    assert outcome.returncode == 0, outcome.stderr
    np.testing.assert_array_equal(np.load(folder / "out.npy"), expected, strict=True)
    rows = expected.reshape(-1, expected.shape[-1] if expected.ndim else 1)
    np.testing.assert_array_equal(np.loadtxt(folder / "out.txt", expected.dtype, ndmin=2), rows, strict=True)


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize(("byte_order", "order"), [("<", "C"), (">", "F")])
def test_every_dtype_goes_from_numpy_and_back(on_host, tmp_path, rng, dtype, byte_order, order):
    values = any_values(rng, dtype, (3, 5, 70))
    saved = values.astype(values.dtype.newbyteorder(byte_order), order=order)
    assert_survives(on_host, tmp_path, saved, values)


@pytest.mark.parametrize("shape", [(), (1,), (7,), (7, 1), (1,) * 20], ids=str)
def test_every_shape_goes_from_numpy_and_back(on_host, tmp_path, rng, shape):
    values = any_values(rng, "i4", shape)
    assert_survives(on_host, tmp_path, values, values)


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_a_device_tensor_goes_from_numpy_and_back(on_gpu, tmp_path, rng, dtype):
    values = any_values(rng, dtype, (3, 50257))
    assert_survives(on_gpu, tmp_path, values, values)


def test_raw_bytes_are_read_as_named_and_saved_as_float32(anywhere, tmp_path):
    codes = np.arange(2**16, dtype=np.uint16)
    widened = (codes.astype(np.uint32) << 16).view(np.float32)
    assert_survives(anywhere, tmp_path, codes.view("V2"), widened, "bf16")


def test_raw_bytes_of_another_size_are_refused(on_host, tmp_path):
    np.save(tmp_path / "in.npy", np.zeros(3, "V2"))
    assert "'|V2' (raw bytes" in on_host("copy", tmp_path / "in.npy", "", "", "e4m3").stderr


def test_text_can_go_to_standard_output(on_host, tmp_path):
    np.save(tmp_path / "in.npy", np.array([[1, 2], [3, 4]]))
    assert on_host("copy", tmp_path / "in.npy", tmp_path / "out.npy", "/dev/stdout").stdout == "1 2\n3 4\n"


def save_pairs_at_the_edge(folder, rng, dtype, rtol, atol):
    """Rounding decides which side of the tolerance each is on."""
    expected = (rng.normal(size=50_000) * 10.0 ** rng.integers(-6, 6, 50_000)).astype(dtype)
    actual = (expected + rng.choice([-1, 1], expected.size) * (atol + rtol * abs(expected))).astype(dtype)
    for values in (actual, expected):
        values[-100:] = rng.choice([np.nan, np.inf, -np.inf, 0], 100)
    np.save(folder / "actual.npy", actual)
    np.save(folder / "expected.npy", expected)
    return actual, expected


@pytest.mark.parametrize(("dtype", "equal_nan"), [("f4", False), ("f8", True)])
def test_the_verdicts_are_those_of_isclose(anywhere, tmp_path, rng, dtype, equal_nan):
    rtol, atol = 0.3, 1e-3
    actual, expected = save_pairs_at_the_edge(tmp_path, rng, dtype, rtol, atol)
    close = np.isclose(actual, expected, rtol, atol, equal_nan)
    assert 0.1 < close.mean() < 0.9
    arguments = ["compare", tmp_path / "actual.npy", tmp_path / "expected.npy", rtol, atol, equal_nan]
    assert anywhere(*arguments).stdout == f"{(~close).sum()} {close.argmin()}\n"


def test_numpy_reads_the_report(on_host, tmp_path, rng):
    actual, expected = save_pairs_at_the_edge(tmp_path, rng, "f4", 0.3, 0)
    on_host(
        "compare", tmp_path / "actual.npy", tmp_path / "expected.npy", 0.3, 0, False, tmp_path / "report.csv"
    )
    report = np.genfromtxt(tmp_path / "report.csv", delimiter=",", names=True, dtype="i8,f4,f4,f4,f4,i1")
    np.testing.assert_array_equal(report["actual"], actual)
    np.testing.assert_array_equal(report["abs_error"][:-100], abs(actual[:-100] - expected[:-100]))
    np.testing.assert_array_equal(report["close"], np.isclose(actual, expected, 0.3, 0))


def test_the_watch_has_the_devices_that_cuda_sees(drive, gpu_sample):
    query = ["nvidia-smi", "--query-gpu=uuid,memory.total", "--format=csv,noheader,nounits"]
    listed = subprocess.run(query, capture_output=True, text=True, check=True).stdout
    gpus = [(uuid, int(mebibytes)) for uuid, mebibytes in (line.split(", ") for line in listed.splitlines())]

    def seen(visible):
        outcome = drive(
            "tensor_driver", "devices", CUDA_VISIBLE_DEVICES=visible, CUDA_DEVICE_ORDER="PCI_BUS_ID"
        )
        assert outcome.returncode == 0, outcome.stderr
        return [
            (f"GPU-{uuid}", round(int(total) / 2**20))
            for uuid, total in map(str.split, outcome.stdout.splitlines())
        ]

    assert seen(None) == gpus
    assert seen("") == []
    assert seen(gpus[-1][0]) == gpus[-1:]
    # CUDA stops at the first index that does not exist.
    assert seen("1,0") == ([gpus[1], gpus[0]] if len(gpus) > 1 else [])


def test_launches_do_not_wait_by_default(drive, gpu_sample):
    outcome = drive("launch_driver", 10_000, LOGITKIT_SYNC_LAUNCHES=None)
    assert outcome.stdout.splitlines() == [f"{name} returns" for name in LAUNCHES]
    assert outcome.returncode == 0, outcome.stderr


def test_synchronous_launches_wait_and_report_their_own_fault(drive, gpu_sample):
    outcome = drive("launch_driver", 50, LOGITKIT_SYNC_LAUNCHES="1")
    assert outcome.stdout.splitlines() == [f"{name} waits" for name in LAUNCHES], outcome.stderr
    assert "cudaErrorIllegalAddress" in outcome.stderr


def test_large_launches_work_after_a_reset_of_the_device(drive, gpu_sample):
    outcome = drive("launch_driver", "reset")
    assert outcome.stdout.split() == ["128255"] * 4, outcome.stderr


def test_a_bad_switch_is_an_error_that_names_it(drive, gpu_sample):
    assert "LOGITKIT_SYNC_LAUNCHES must be" in drive("launch_driver", 0, LOGITKIT_SYNC_LAUNCHES="2").stderr


def test_the_example_finds_all_three_faults(example_output):
    lines = example_output("diagnostics/find_faults")
    # Six layers precede layer 2 of pass 1, and ten that of pass 2: 40 * 0.9^6 > 20 > 57 * 0.9^10.
    assert '"layer 2" failed on pass 2: 18 NaN, 0 +inf, 0 -inf, the first at index 0' in lines
    assert any(line.startswith("160 of 4000 elements differ, the first at [3, 840]") for line in lines)
    assert any(line.startswith("one request") and line.endswith("+64 MiB  grew") for line in lines)
    assert lines[-1] == "Found 3 of 3 faults."
