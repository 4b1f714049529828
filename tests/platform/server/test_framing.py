import pytest
from hypothesis import given
from hypothesis import strategies as st

from fxhost_runner.server.framing import (
    MAX_BODY_BYTES,
    MAX_HEADER_BYTES,
    FrameError,
    FrameParser,
    frame,
)

FRAGMENTS = [b"Content-Length:", b"content-length: 2", b"X: y", b"\r\n", b"\r", b"\n", b"{}", b"0"]
streams = st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=3), max_size=24).map(b"".join)
cuts = st.lists(st.integers(0, 200), max_size=8).map(sorted)


def parse(stream, cuts=()):
    """Return the bodies, and whether the stream then ended, stopped short or was refused."""
    parser, bodies = FrameParser(), []
    try:
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            for body in parser.feed(stream[start:end]):
                bodies.append(body)
    except FrameError:
        return bodies, "refused"
    return bodies, "short" if parser.in_frame else "ended"


def test_a_frame_gives_its_length_in_bytes_and_its_type():
    assert frame('"é"'.encode()) == (
        b'Content-Length: 4\r\nContent-Type: application/testingplatform\r\n\r\n"\xc3\xa9"'
    )


@given(st.lists(streams, max_size=4), cuts)
def test_any_bodies_survive_however_the_stream_is_cut(bodies, cuts):
    assert parse(b"".join(map(frame, bodies)), cuts) == (bodies, "ended")


@given(streams, cuts)
def test_the_verdict_on_any_bytes_does_not_depend_on_the_cuts(stream, cuts):
    assert parse(stream, cuts) == parse(stream)


@given(streams, st.data())
def test_part_of_a_frame_is_neither_a_body_nor_an_error(body, data):
    whole = frame(body)
    assert parse(whole[: data.draw(st.integers(1, len(whole) - 1))]) == ([], "short")


@pytest.mark.parametrize(
    "header",
    [
        b"content-length:2",
        b"CONTENT-LENGTH: \t002 ",
        b"Content-Type: application/vscode-jsonrpc; charset=utf-8\r\nContent-Length: 2",
    ],
)
def test_headers_may_come_in_any_case_spacing_and_order(header):
    assert parse(header + b"\r\n\r\n{}") == ([b"{}"], "ended")


@pytest.mark.parametrize(
    ("stream", "cause"),
    [
        (b"{", "Expected a header"),
        (b"GET / HTTP/1.1\r\n", "Expected a header"),
        (b"Content-Length: 2\n\n{}", "Expected a header"),
        (b"\xef\xbb\xbfContent-Length", "Expected a header"),
        (b"Content-Type: text\r\n\r\n", "no Content-Length"),
        (b"Content-Length: 2\r\nContent-Length: 2\r\n", "two Content-Length"),
        (b"Content-Length: -1\r\n", "must be a number"),
        (b"Content-Length: 1e3\r\n", "must be a number"),
        (b"Content-Length:\r\n", "must be a number"),
        (b"Content-Length: %d\r\n" % (MAX_BODY_BYTES + 1), "body is over the limit"),
        (b"Content-Length: " + b"9" * 5000 + b"\r\n", "body is over the limit"),
        (b"X" * MAX_HEADER_BYTES, "header is over the limit"),
        (b"X: y\r\n" * MAX_HEADER_BYTES, "header is over the limit"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_bad_frame_is_refused_without_waiting_for_more(stream, cause):
    with pytest.raises(FrameError, match=cause):
        list(FrameParser().feed(stream))


def test_a_frame_may_reach_both_limits():
    header = (b"Content-Length: %d" % MAX_BODY_BYTES).ljust(MAX_HEADER_BYTES - 4) + b"\r\n\r\n"
    assert parse(header + b"{") == ([], "short")
