"""Compiles claims about C declarations against the real headers."""

import os
import re
import subprocess

_PRELUDE = """
#include <cstddef>
#include <cstdint>
#include <type_traits>

// Whether a value that is declared as `Ours` passes as the header's `Real`.
template <class Ours, class Real> constexpr bool passes() {
    using namespace std;
    if constexpr (is_void_v<Ours> || is_void_v<Real>) return is_void_v<Ours> && is_void_v<Real>;
    else if constexpr (is_pointer_v<Ours> && is_pointer_v<Real>) {
        using To = remove_cv_t<remove_pointer_t<Ours>>;
        using RealTo = remove_cv_t<remove_pointer_t<Real>>;
        if constexpr (is_void_v<To> || is_void_v<RealTo>) return true;
        else if constexpr (is_same_v<To, char>) return is_same_v<RealTo, char> || is_same_v<RealTo, uint8_t>;
        else return passes<To, RealTo>();
    } else if constexpr (is_pointer_v<Real>) return is_same_v<Ours, uintptr_t>;
    // An enumeration passes as an integer of its size, whose sign is the compiler's choice.
    else if constexpr (is_enum_v<Real>) return is_integral_v<Ours> && sizeof(Ours) == sizeof(Real);
    else if constexpr (is_integral_v<Ours> && is_integral_v<Real>)
        return sizeof(Ours) == sizeof(Real) && is_signed_v<Ours> == is_signed_v<Real>;
    else return is_same_v<Ours, Real>;
}

template <class R, class... P, class RealR, class... RealP>
constexpr bool matches(R (*)(P...), RealR (*)(RealP...)) {
    if constexpr (sizeof...(P) != sizeof...(RealP)) return false;
    else return passes<R, RealR>() && (passes<P, RealP>() && ...);
}

template <class Function> constexpr Function *pointer = nullptr;

#define GL_GLEXT_PROTOTYPES
#define EGL_EGLEXT_PROTOTYPES
#define GLX_GLXEXT_PROTOTYPES
#define CL_TARGET_OPENCL_VERSION 300
"""


def signature_claim(name, signature):
    return f"matches(pointer<{signature}>, pointer<decltype({name})>)"


def refuted(headers, claims):
    """The keys of the `claims`, which are C++ expressions, that are false or do not compile."""
    source = _PRELUDE + "".join(f"#include <{header}>\n" for header in headers)
    source += '#line 1 "claims"\n' + "".join(f"static_assert({claim});\n" for claim in claims.values())
    command = ["g++", "-std=c++17", "-fsyntax-only", "-w", "-ftrack-macro-expansion=0", "-x", "c++", "-"]
    result = subprocess.run(
        command, input=source, capture_output=True, text=True, env=os.environ | {"LC_ALL": "C"}
    )
    errors = re.findall(r"^(.+?):(\d+):\d+: (?:fatal )?error", result.stderr, re.MULTILINE)
    assert {file for file, _ in errors} == ({"claims"} if result.returncode else set()), result.stderr
    keys = list(claims)
    return {keys[int(line) - 1] for _, line in errors}
