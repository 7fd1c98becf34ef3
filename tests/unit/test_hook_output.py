"""Whatever a hook prints is a whole ad or a clear error."""

import random

from evrouter.classad.ad import decode
from evrouter.classad.parsing import ExpressionError, canonical, parse_long_form

OUTPUT = b'Cmd = "/bin/a \\"b\\" \xc3\xa9"\nList = { 1, [ a = "x" ] }\nRank = (a ?: 2.5e3) + -1\n'


def test_mangled_output_is_refused_by_line_or_holds_only_valid_values():
    rng, accepted = random.Random(5), 0
    for _ in range(3000):
        data = bytearray(OUTPUT)
        for _ in range(rng.randrange(1, 4)):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(4)] = rng.choices(
                b'"\\=[]{}()\n\r\0 ;a1\xff', k=rng.randrange(3)
            )
        try:
            ad = parse_long_form(decode(bytes(data)))
        except ExpressionError as error:
            assert str(error).startswith("line ") and str(error).isprintable()
        else:
            accepted += 1
            assert all(canonical(value) for _, value in ad.items())
            assert parse_long_form(ad.long_form()) == ad
    assert 100 < accepted < 2900


def test_line_ends_and_spacing_change_nothing():
    text = decode(OUTPUT)
    for variant in (
        text.replace("\n", " \r\n\r\n"),
        text.replace("Cmd = ", "Cmd\t=\t"),
        text.rstrip(),
    ):
        assert parse_long_form(variant) == parse_long_form(text)
