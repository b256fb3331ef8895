"""From the words that name a target to a `Target`, and the readers of the simple kinds."""

import difflib
import inspect
import os
import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any

from relucli.api.kinds import KINDS, kind_parameters
from relucli.compiler.request import Sawtooth
from relucli.compiler.target import Target
from relucli.core.claim.parse import DomainLike, domain_entries, exact
from relucli.core.expression.names import (
    RESERVED,
    intended_function,
    is_function,
    takes_one_argument,
)
from relucli.core.expression.node import Expr, call, const, linear, var
from relucli.core.expression.parse import parse, typed_variables
from relucli.core.expression.shorthand import CONSTANTS
from relucli.core.expression.tokens import tokens
from relucli.errors import BadInput
from relucli.options import BUILD_SETTINGS, Number, comma_list, option_name

MOST_COEFFICIENTS = 1000
_OPTIONS_OF_OTHER_PROGRAMS = ("-v", "-V", "-q")  # also the negatives of variables
_FILE_VERBS = {
    ".toml": "build spec",
    ".onnx": "convert",
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat"), "build table"),
}


def read_target(words: Sequence[Any], keywords: Mapping[str, Any], domain: DomainLike) -> Target:
    """The target that the words name. Of the keywords, it takes the parameters of its kind."""
    if not words:
        raise BadInput("there is nothing to build; give a target, such as 'cos(3*x)'")
    if len(words) == 1 and isinstance(words[0], Mapping) and _has_tables(words[0]):
        words = ("spec", *words)
    name = words[0] if isinstance(words[0], str) and words[0] in KINDS else None
    if name is None:
        texts = words[1:] if _starts_with_expr(words) else words
        target = read_expressions(texts, tuple(domain_entries(domain)[0]))
        require_no_other_parameters(None, keywords)
        return target

    kind, operands = KINDS[name], words[1:]
    reader = pkgutil.resolve_name(f"relucli.{kind.reader}")
    wanted = inspect.signature(reader).parameters
    if "keywords" not in wanted:
        require_no_other_parameters(name, keywords)
    files = int(kind.takes_file and kind.instead_of_file not in keywords)
    if not files * kind.needs_file <= len(operands) <= files:
        extra = "".join(f"unexpected {word!r:.40}; " for word in operands[files:][:1])
        raise BadInput(
            f"{extra}`build {name}` is used like this: relucli build {name} {kind.usage}"
        )
    arguments = {
        key: setting.read(option_name(key), keywords[key])
        for key, setting in kind.parameters.items()
        if key in keywords
    }
    if "keywords" in wanted:
        arguments["keywords"] = keywords
    if "inputs" in wanted:
        arguments["inputs"] = tuple(domain_entries(domain)[0])
    return reader(*operands, **arguments)


def _has_tables(given: Mapping[Any, Any]) -> bool:
    """A dict of tables is a spec, and any other dict names its targets."""
    return any(isinstance(each, Mapping) for each in given.values())


def _starts_with_expr(words: Sequence[Any]) -> bool:
    """`build expr 'x^2'` spells out the kind that is the default."""
    return len(words) > 1 and isinstance(words[0], str) and words[0] == "expr"


def require_no_other_parameters(name: str | None, keywords: Mapping[str, Any]) -> None:
    for key, kinds in kind_parameters().items():
        if key in keywords and name not in kinds and key not in BUILD_SETTINGS:
            here = f"`build {name}`" if name else "an expression"
            takers = " or ".join(f"`build {kind}`" for kind in kinds)
            raise BadInput(f"{option_name(key)} goes with {takers}, not with {here}")


def read_expressions(texts: Sequence[Any], inputs: Sequence[str] = ()) -> Target:
    """An expression for each output. The declared `inputs` hide constants of the same name."""
    if not all(isinstance(text, str | Expr) for text in texts):
        from relucli.api.objects import read_objects

        return read_objects(texts, inputs)
    for text in texts:
        if isinstance(text, str) and (verb := _FILE_VERBS.get(os.path.splitext(text)[1].lower())):
            raise BadInput(f"{text} looks like a file; try: relucli {verb} {text}")
    if len(texts) == 1 and isinstance(texts[0], str):
        texts = [_spell_out(texts[0], inputs)]
    declared = {name: var(name) for name in inputs}
    expressions = tuple(parse(t, declared) if isinstance(t, str) else t for t in texts)
    written = [text for text in texts if isinstance(text, str)]
    _require_no_stray_option(written, inputs)
    return Target(expressions, typed_variables=frozenset().union(*map(typed_variables, written)))


def _spell_out(text: str, inputs: Sequence[str]) -> str:
    """A function's bare name means that function. Any other lone word is not meant as an input."""
    word = text.strip()
    is_word = word.isidentifier() and sum(map(str.isalpha, word)) > 1
    if not is_word or word in inputs or word in CONSTANTS or next(tokens(word)).text != word:
        return text
    if takes_one_argument(word):
        return f"{word}({_sole_input(inputs).value})"
    if word.lower() in RESERVED:
        return text
    if is_function(word):
        raise BadInput(
            f"{word} needs its arguments, as in '{word}(...)'. For an input of that name, add "
            f"--domain {word}=-1:1"
        )
    parse(word)  # nan and inf have a message of their own
    close = difflib.get_close_matches(word.lower()[:60], KINDS, 2, 0.7)
    close += filter(None, [intended_function(word)])
    guess = f"did you mean {' or '.join(dict.fromkeys(close))}? " if close else ""
    raise BadInput(
        f"{word[:60]!r} is no kind of target and no function; {guess}"
        f"{'The' if close else 'the'} kinds are {', '.join(KINDS)}. "
        f"For an input of that name, add --domain {word[:60]}=-1:1"
    )


def _require_no_stray_option(texts: Sequence[str], inputs: Sequence[str]) -> None:
    for option in _OPTIONS_OF_OTHER_PROGRAMS:
        letter, others = option[1], (text for text in texts if text != option)
        if option in texts and letter not in set(inputs).union(*map(typed_variables, others)):
            raise BadInput(
                f"there is no option {option}; leave it out. For an output that is minus an input "
                f"{letter}, add --domain {letter}=-1:1"
            )


def _sole_input(inputs: Sequence[str]) -> Expr:
    """A kind that does not spell its variable takes the name that --domain gives it."""
    return var(inputs[0] if len(inputs) == 1 else "x")


def read_cosine(a: Number = 1, inputs: Sequence[str] = ()) -> Target:
    return Target((call("cos", exact(a, "--a", inputs) * _sole_input(inputs)),))


def read_sine(a: Number = 1, inputs: Sequence[str] = ()) -> Target:
    return Target((call("sin", exact(a, "--a", inputs) * _sole_input(inputs)),))


def read_polynomial(coeffs: str | Sequence[Number] = (), inputs: Sequence[str] = ()) -> Target:
    numbers = [exact(each, "--coeffs", inputs) for each in comma_list(coeffs)]
    if not 0 < len(numbers) <= MOST_COEFFICIENTS:
        raise BadInput(
            f"`build poly` needs 1 to {MOST_COEFFICIENTS} --coeffs, the constant first, "
            "as in --coeffs 1,-2,0,0.5"
        )
    powers = [const(1), *(_sole_input(inputs) ** k for k in range(1, len(numbers)))]
    return Target((linear((1, c * power) for c, power in zip(numbers, powers, strict=True)),))


def read_sawtooth(n: int = 1, inputs: Sequence[str] = ()) -> Target:
    from relucli.compiler.papers.sawtooth import sawtooth_target

    teeth = sawtooth_target(n, _sole_input(inputs).value)
    return Target((teeth,), default_range="0:1", kind=Sawtooth(n))
