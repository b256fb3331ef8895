"""The target of `build spec`: the spec's formulas, or the kind of target that it names."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from relucli.api.kinds import KINDS
from relucli.api.targets import read_target, require_no_other_parameters
from relucli.compiler.target import Target
from relucli.errors import BadInput, about
from relucli.formats.files import Source, name_of
from relucli.formats.spec import read_spec
from relucli.options import BUILD_SETTINGS, given_keywords, require_choice


def read_spec_target(source: Source, keywords: Mapping[str, Any]) -> Target:
    """Parameters among the keywords override those in the spec.

    >>> read_spec_target(b"target.sawtooth.n = 2", {"n": 3}).kind
    Sawtooth(hats=3)
    """
    spec = read_spec(source)
    if isinstance(spec, Target):
        require_no_other_parameters("spec", keywords)
        return spec
    with about(name_of(source)):
        require_choice("the kind of target", spec.kind, tuple(k for k in KINDS if k != "spec"))
        kind = KINDS[spec.kind]
        with about(f"target.{spec.kind}"):
            parameters = given_keywords(spec.parameters, kind.parameters)
            if twice := sorted(parameters.keys() & spec.options.keys()):
                raise BadInput(f"{twice[0]} is under [build] too; keep one")
            if spec.file is not None and not kind.takes_file:
                raise BadInput("this kind of target takes no file; leave it out")
            words = [spec.kind] if spec.file is None else [spec.kind, spec.file]
            target = read_target(words, {**spec.options, **parameters, **keywords}, spec.domain)
        with about("inputs"):
            domain = target.domain if spec.domain is None else target.domain_for(spec.domain)
    options = {key: value for key, value in parameters.items() if key in BUILD_SETTINGS}
    return replace(
        target,
        domain=domain,
        claim_options=target.claim_options.overridden_by(spec.options),
        options=target.options.overridden_by(spec.options | options),
    )
