from crossbuf._cli.clients import opengl
from tests.bindings.headers import refuted, signature_claim
from tests.bindings.test_khronos import HEADERS, literal_names


def test_the_opengl_client_matches_the_headers():
    claims = {name: signature_claim(f"gl{name}", signature) for name, signature in opengl.SIGNATURES.items()}
    constants = set(literal_names(opengl)) - {"SIGNATURES"}
    claims |= {name: f"GL_{name} == {getattr(opengl, name)}" for name in constants}
    assert {"ShaderSource", "LINK_STATUS"} <= set(claims)
    assert refuted(HEADERS["opengl"][0], claims) == set()
