"""The ops of the extended instruction sets GLSL.std.450 and OpenCL.std."""

from collections.abc import Sequence
from functools import partial

from spvcheck.ir.builtin import F16, F32, I8, I32, IntegerType
from spvcheck.ir.spirv_dialect import PointerType
from spvcheck.semantics.ops.spirv_signatures import (
    FLOATS,
    INTEGERS,
    LANES,
    Domain,
    OpSignature,
    entries,
    of_lanes,
    pair,
    typed,
    uniform,
    vectors,
    with_one_type,
    within,
)

_gl = partial(entries, "GL", flavour="shader")
_cl = partial(entries, "CL", flavour="kernel")
_POSITIVE, _UNIT, _SMALL, _MODEST = Domain(2**-10, 2**14), Domain(-1, 1), Domain(-3, 3), Domain(-64, 64)
_FUNCTIONS = (
    ("GL.Sin GL.Cos GL.Sinh/GL.Asinh GL.Cosh GL.Tanh/GL.Atanh GL.Exp/GL.Log GL.Exp2/GL.Log2", _SMALL),
    ("CL.sin CL.cos CL.sinh/CL.asinh CL.cosh CL.tanh/CL.atanh CL.exp/CL.log CL.erf", _SMALL),
    ("GL.Tan/GL.Atan GL.Asin/GL.Sin GL.Acos/GL.Cos CL.tan/CL.atan CL.asin/CL.sin CL.acos/CL.cos", _UNIT),
    ("GL.Atan/GL.Tan GL.Asinh/GL.Sinh CL.atan/CL.tan CL.asinh/CL.sinh", _MODEST),
    ("GL.Atanh/GL.Tanh CL.atanh/CL.tanh", Domain(-0.875, 0.875)),
    ("GL.Acosh/GL.Cosh CL.acosh/CL.cosh", Domain(1, 64)),
    ("GL.Log/GL.Exp GL.Log2/GL.Exp2 CL.log/CL.exp CL.rsqrt CL.sqrt", _POSITIVE),
)
"""The inexact functions of one float, with a domain on which the result is finite at every width."""
_TWO, _FOUR = vectors([F32], (2, 4))


def _clamps(signature: OpSignature, kernel: bool) -> Sequence[Sequence[Domain | None]]:
    """The lower bound is not above the upper."""
    return [(None, Domain(None, pivot), Domain(pivot)) for pivot in (0, -1, 1, 100)]


def _unsigned_clamps(signature: OpSignature, kernel: bool) -> Sequence[Sequence[Domain | None]]:
    return [
        (None, Domain(0), Domain(None, -1)),
        *((None, Domain(0, one), Domain(one)) for one in (0, 1, 100)),
    ]


def _with_exponent(signature: str) -> list[OpSignature]:
    types = [(of_lanes(scalar, lanes), of_lanes(I32, lanes)) for scalar in FLOATS for lanes in LANES]
    return [typed(x, pair(x, e)) if signature == "gives" else typed(x, e, x) for x, e in types]


def _printing() -> list[OpSignature]:
    format = PointerType(I8, "UniformConstant")
    return [typed(format, *arguments, I32) for arguments in ((), (I32,), (F32, IntegerType(64)))]


OPS = [
    *(
        entry
        for names, domain in _FUNCTIONS
        for name in names.split()
        for entry in (_gl if name.startswith("GL") else _cl)(
            name,
            uniform(1, *((F32, F16) if name.startswith("GL") else FLOATS)),
            with_one_type,
            domains=within(domain),
            exact=False,
        )
    ),
    *_gl(
        "GL.Sqrt GL.InverseSqrt", uniform(1, *FLOATS), with_one_type, domains=within(_POSITIVE), exact=False
    ),
    *_gl("GL.FAbs GL.FSign GL.Ceil GL.Floor GL.RoundEven", uniform(1, *FLOATS), with_one_type),
    *_gl("GL.Round GL.Fract", uniform(1, *FLOATS), with_one_type, exact=False),
    *_cl("CL.fabs CL.ceil CL.floor CL.rint CL.round", uniform(1, *FLOATS), with_one_type),
    *_gl("GL.FMax GL.FMin", uniform(2, *FLOATS), with_one_type),
    *_cl("CL.fmax CL.fmin", uniform(2, *FLOATS), with_one_type),
    *_gl("GL.Pow", uniform(2, F32, F16), with_one_type, domains=within(Domain(0.25, 8), _SMALL), exact=False),
    *_cl("CL.pow", uniform(2, *FLOATS), with_one_type, domains=within(Domain(0.25, 8), _SMALL), exact=False),
    *_cl("CL.atan2", uniform(2, *FLOATS), with_one_type, domains=within(_MODEST, _POSITIVE), exact=False),
    *_gl("GL.Fma", uniform(3, *FLOATS), exact=False),
    *_cl("CL.fma", uniform(3, *FLOATS)),
    *_gl("GL.FMix", uniform(3, *FLOATS), domains=within(_MODEST, _MODEST, Domain(0, 1)), exact=False),
    *_cl("CL.mix", uniform(3, *FLOATS), domains=within(_MODEST, _MODEST, Domain(0, 1)), exact=False),
    *_gl("GL.FClamp", uniform(3, *FLOATS), domains=_clamps),
    *_gl("GL.SClamp", uniform(3, *INTEGERS), domains=_clamps),
    *_gl("GL.UClamp", uniform(3, *INTEGERS), domains=_unsigned_clamps),
    *_gl("GL.SAbs GL.SSign", uniform(1, *INTEGERS), with_one_type),
    *_cl("CL.s_abs", uniform(1, *INTEGERS), with_one_type),
    *_gl("GL.SMax GL.SMin GL.UMax GL.UMin", uniform(2, *INTEGERS), with_one_type),
    *_cl("CL.s_max CL.s_min CL.u_max CL.u_min", uniform(2, *INTEGERS), with_one_type),
    *_gl("GL.FindUMsb GL.FindSMsb GL.FindILsb", uniform(1, I32), with_one_type),
    *_gl("GL.FrexpStruct", partial(_with_exponent, "gives"), domains=within(_POSITIVE)),
    *_gl("GL.Ldexp", partial(_with_exponent, "takes"), domains=within(_MODEST, Domain(-4, 8))),
    *_gl(
        "GL.Length",
        lambda: (typed(of_lanes(one, lanes), one) for one in FLOATS for lanes in LANES),
        domains=within(_MODEST),
        exact=False,
    ),
    *_gl(
        "GL.Distance",
        lambda: (typed(*[of_lanes(one, lanes)] * 2, one) for one in FLOATS for lanes in LANES),
        domains=within(_SMALL, _MODEST),
        exact=False,
    ),
    *_gl("GL.Normalize", uniform(1, *FLOATS), domains=within(Domain(0.25, 64)), exact=False),
    *_gl("GL.Reflect", uniform(2, *FLOATS), domains=within(_MODEST, _UNIT), exact=False),
    *_gl(
        "GL.Cross",
        lambda: (typed(one, one, one) for one in vectors(FLOATS, [3])),
        domains=within(_MODEST, _MODEST),
        exact=False,
    ),
    *_gl(
        "GL.PackHalf2x16/GL.UnpackHalf2x16", lambda: [typed(_TWO, I32)], domains=within(_MODEST), exact=False
    ),
    *_gl("GL.PackSnorm4x8/GL.UnpackSnorm4x8", lambda: [typed(_FOUR, I32)], exact=False),
    *_gl(
        "GL.UnpackHalf2x16/GL.PackHalf2x16", lambda: [typed(I32, _TWO)], domains=within(Domain(0x400, 0x7BFF))
    ),
    *_gl("GL.UnpackSnorm4x8/GL.PackSnorm4x8", lambda: [typed(I32, _FOUR)], exact=False),
    *_cl("CL.printf", _printing, access="update", why_not_run="it only prints"),
]
