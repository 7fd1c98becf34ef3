"""Random routes, kept to the part of the language where evrouter means to agree with stock."""

from random import Random

# A variable refers only to earlier ones and itself, so that the stock tool cannot hang.
VARIABLES = ("va", "vb", "vc", "vd")
READ = ("RequestCpus", "requestmemory", "RequestDisk", "Rank", "Blank", "Missing", "N1", "N2")
TEXTS = ("Owner", "Cmd", "Args", "Err", "Note", "Missing")
WRITTEN = ("N1", "N2", "n1", "Extra", "RequestCpus", "RANK", "DiskUsage", "Blank")
PATHS = ("/a/b/c.tar.gz", "c.txt", ".hidden", "/a/b/", "a/.b", "x/y.z/w", '"/q/r s.t"', "/top")
PATTERNS = (
    "^Request(.*)",
    "^n([12])$",
    "(Disk)(Usage)?",
    "^(x)?(Rank)",
    "^(R.+)e",
    "a{2",
    "^Ex|k$",
)
TRAILERS = (
    "# note",
    "two words",
    ")",
    "; 1",
    "= 2",
    ": 3",
    "(4)",
    "// note",
    "! x",
    "? 1",
    '"s"',
    "[",
)
OPERATORS = ("+", "-", "*", "/", ">", "==", "=?=", "isnt", "&&", "||", "?:")
STARTS = ("0", "2", "-3", "99", "-99", "SITE")
LISTS = ("a, b", "SITE", "a,,c", "no")
FORMATS = ("%d", "%5d", "%-4i.", "%03x", "%s", "n%%%d")


class RouteGenerator:
    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.pick = lambda *options: self.random.choice(options)
        self.results = 0

    def config(self) -> str:
        pick = self.pick
        test = pick("true", "RequestCpus > 1", 'Owner == "USER1"', "RequestCpus", "Missing", "1.5")
        universe = pick(
            "UNIVERSE vanilla", "universe 12", "TargetUniverse = 2 + 3", "UNIVERSE Grid"
        )
        resource = pick("batch slurm", '"condor a b"', "$(SITE)")
        return "\n".join(
            [
                "SITE = 3 + 4",
                "JOB_ROUTER.vd = 11",
                "JOB_ROUTER_ROUTE_NAMES = Main",
                "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = Pre",
                "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = Post",
                *self.block("TRANSFORM_Pre", ["SET Began true", *self.lines(3)]),
                *self.block(
                    "ROUTE_Main",
                    [
                        f"REQUIREMENTS {test}",
                        universe,
                        f"GridResource = {resource}",
                        *self.lines(14),
                    ],
                ),
                *self.block("TRANSFORM_Post", [f"REQUIREMENTS {self.number()}", *self.lines(3)]),
                "",
            ]
        )

    def block(self, name: str, lines: list[str]) -> list[str]:
        return [f"JOB_ROUTER_{name} @=end", *(f"  {line}" for line in lines), "@end"]

    def lines(self, count: int, depth: int = 0) -> list[str]:
        lines = []
        for _ in range(count):
            if depth < 2 and self.random.random() < 0.15:
                lines += [f"if {self.condition()}", *self.lines(2, depth + 1)]
                for branch in self.random.sample([f"Elif {self.condition()}"], self.pick(0, 1)):
                    lines += [branch, *self.lines(1, depth + 1)]
                if self.pick(True, False):
                    lines += ["else", *self.lines(1, depth + 1)]
                lines.append("endif")
            else:
                lines.append(self.statement())
        return lines

    def condition(self) -> str:
        pick = self.pick
        return pick("", "", "!", "! ") + pick(
            f"defined {pick(*VARIABLES, 'SITE', 'nothing', 'yes', '7')}",
            f"defined MY.{pick(*READ, *TEXTS)}",
            f"version {pick('<', '<=', '==', '>=', '>', '!=')} {pick('8.9.7', '25.14', '99.0.1')}",
            pick("true", "FALSE", "yes", "No", "t", "0", "-1", "0.0", "1e3", "$(nothing)"),
            "$(MY.JobStatus:0)",
            f"$EVAL({pick(*READ)} =?= 2)",
        )

    def statement(self) -> str:
        pick = self.pick
        self.results += 1
        result, index = f"R{self.results}", self.random.randrange(len(VARIABLES))
        variable, earlier = VARIABLES[index], ("SITE", *VARIABLES[:index])
        value = pick(
            *(pick(*PATHS), "7", "2.50", "1, 2,3", "", "6 * 7", f"$(MY.{pick(*READ)})"),
            *(f"$({pick(*earlier)})", f"$({variable})1", f"$({variable}:5) + 1"),
        )
        return pick(
            f"{variable} {pick('=', '=', '=', '+=', '+,=')} {value}",
            f"{variable}={value}",
            f"EVALMACRO {variable} {self.number()}",
            f"{pick('SET', 'set', 'DEFAULT')} {pick(*WRITTEN)} {pick('1', '= 2.0', ', 3', '1 +')}",
            f"{pick('EVALSET', 'EvalSet')} {pick(result, *WRITTEN)} {self.number()}",
            f"{pick('SET', 'EVALSET')} {result} {pick(self.number(), self.string(), self.macro())}",
            f'SET {result} "[{self.text_macro()}]"',
            f'SET {result} "[{self.text_macro()}]"',
            f"{pick('SET', 'EVALSET')} {result} {self.number()} {pick(*TRAILERS)}",
            f"SET {result} $Fq{pick('', 'nx', 'p', 'n', 'db')}(MY.Cmd)",
            f"{pick('COPY', 'RENAME')} {pick(*READ)} {pick(result, 'Extra', 'EXTRA', '1x', 'a b')}",
            f"{pick('COPY', 'RENAME')} /{pick(*PATTERNS)}/{pick('', 'i', 'U', 'g')} "
            + pick(r"Old\0", r"X\1", r"Y\1\2", result),
            f"DELETE {pick(*WRITTEN, '/^n[0-9]/', '/usage/')}",
        )

    def number(self, depth: int = 0) -> str:
        pick = self.pick
        if depth > 1 or self.random.random() < 0.3:
            return pick("1", "3", "-2", "0.1", "1e3", "TRUE", pick(*READ), f"MY.{pick(*READ)}")
        left, right = self.number(depth + 1), self.number(depth + 1)
        return pick(
            f"{left} {pick(*OPERATORS)} {right}",
            f"({left})/3.0",
            f"{pick('int', 'real', 'ceiling', 'isUndefined')}({left})",
            f"ifThenElse({left}, {right}, 0)",
            f"max({{{left},{right}}})",
        )

    def string(self) -> str:
        pick = self.pick
        return pick(
            f'strcat({pick(*TEXTS)}, "-", {self.number(1)})',
            f"split({pick(*TEXTS)})",
            f"[ b = {self.number(1)}; aa = {pick(*TEXTS)} ]",
            f'eval("{pick(*READ)}")',
            f"unparse({pick(*READ)})",
            pick(r'"a\tb"', r'"say \"x\""', '"naïve"', '"a" "b"', '"$$(Name)"', '"$(DOLLAR)(va)"'),
        )

    def macro(self) -> str:
        pick = self.pick
        name = pick(*VARIABLES, "SITE", "nothing", f"MY.{pick(*READ)}")
        return pick(
            *(f"$({name})", f"$({name}:4)", f"$({name}:$(SITE))", f"$({name}:-4)"),
            *(f"$INT({name})", f"$REAL({name})", f"$EVAL({name})", f"$EVAL({pick(*READ)} * 1.5)"),
        )

    def text_macro(self) -> str:
        """One whose value holds no quote."""
        pick = self.pick
        name = pick(f"MY.{pick(*TEXTS)}", "SITE")
        letters = "".join(self.random.sample("pnxbu", self.random.randrange(4)))
        return pick(
            f"$({name})",
            f"$F{letters}({pick(name, *PATHS[:6], '/top')})",
            f"$F{pick('d', 'db', 'dn', 'dnx', 'dd', 'w')}({pick('MY.Cmd', PATHS[0], 'c.txt')})",
            f"$BASENAME({name}{pick('', ',.sh', ', .TAR.sh')})",
            f"$DIRNAME({name})",
            f"$SUBSTR({name},{pick(*STARTS)}{pick('', ',2', ',-1', ',0')})",
            f"$CHOICE({pick('0', '1', '2', 'MY.JobStatus', 'x')},{pick(*LISTS)})",
            f"$INT({pick('SITE', '-5', '2.9')},{pick(*FORMATS)})",
            f"$REAL({pick('SITE', '1e20', '2/3.0')}{pick('', ',%g', ',%.2f', ',%e', ',%d')})",
            f"$STRING({name}{pick('', ',%10s', ',<%.3s>')})",
        )
