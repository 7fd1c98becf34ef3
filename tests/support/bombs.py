"""Short ads whose attribute `A0` takes HTCondor's evaluator far too long."""


def chain(levels, step, last='"x"'):
    return {f"A{n}": step.format(f"A{n + 1}") for n in range(levels)} | {f"A{levels}": last}


def nested(levels, form, innermost):
    for _ in range(levels):
        innermost = form.format(innermost)
    return innermost


_SUMS = "; ".join(f"{name} = {value}" for name, value in chain(60, "{0} + {0}", "1").items())
BOMBS = {
    "references": chain(60, "strcat({0}, '{0}')"),
    "nested ads": {"A0": f"[{_SUMS}].A0"},
    "eval": chain(60, 'eval("{0} + {0}")', "1"),
    "replaceAll": {"A0": nested(12, 'replaceAll(".", {0}, "xxxxxxxxxx")', '"x"')},
    "patterns": {
        "A0": " && ".join(['isError(regexp("^(a+)+$", Text))'] * 300),
        "Text": f'"{"a" * 30}b"',
    },
}
