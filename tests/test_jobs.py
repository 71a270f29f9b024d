import errno

import pytest

from slempose import InputError
from slempose.io.outputs import writing
from slempose.jobs.job import Job


def run(out, sources, work, **options):
    with Job(**options) as job, writing(job.output(out)) as file:
        job.checkpoint(out).touch()
        file.writelines(job.each(sources, work))
    return job


def read(source):
    if isinstance(source, BaseException):
        raise source
    yield source


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").write_text("earlier")
    return tmp_path / "out"


def names(out):
    return sorted(path.name for path in out.parent.iterdir())


def test_success_leaves_only_the_output(out):
    out.with_name(f".{'0' * 32}.tmp").touch()
    run(out, [b"a", b"b"], read)
    assert out.read_text() == "ab" and names(out) == ["out"]


@pytest.mark.parametrize(("good", "content"), [([b"a"], "a"), ([], "earlier")])
def test_failed_sources_are_reported_and_keep_the_checkpoint(out, good, content):
    bad, reported = InputError("bad"), []
    job = run(out, [bad, *good], read, on_error=lambda source, error: reported.append(error))
    assert job.failed == reported == [bad]
    assert out.read_text() == content and names(out) == ["out", "out.checkpoint"]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full", "drawn.mp4")])
def test_an_interrupt_or_a_full_disk_ends_the_job_and_blames_no_source(out, error):
    with pytest.raises(type(error)):
        run(out, [b"a", error, b"b"], read, on_error=pytest.fail)
    assert out.read_text() == "earlier" and names(out) == ["out", "out.checkpoint"]


def test_a_second_run_is_told_that_another_is_writing(out):
    with Job() as first:
        first.output(out)
        first.checkpoint(out).write_text("half")
        with pytest.raises(OSError, match="another run"):
            run(out, [b"a"], read)
        assert first.checkpoint(out).read_text() == "half"
    assert names(out) == ["out"]


def test_outputs_differ_from_the_inputs_and_from_each_other(out):
    with pytest.raises(InputError, match="is an input"):
        run(out, [b"a"], read, inputs=[out])
    with Job() as job, pytest.raises(InputError, match="two outputs"):
        job.output(out), job.output(out.parent / "." / "out")


def test_a_stream_has_no_checkpoint():
    assert Job().checkpoint("/dev/stdout") is Job().checkpoint("/dev/null") is None
