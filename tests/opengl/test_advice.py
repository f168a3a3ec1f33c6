"""With no context, the error's remedy suits the operating system."""

import pytest

import crossbuf
from crossbuf._apis.opengl import context


@pytest.mark.parametrize(
    ("platform", "library", "call"),
    [
        ("linux", "libEGL.so.1", 'create_standalone_context(backend="egl")'),
        ("darwin", "OpenGL.framework", "create_standalone_context()"),
        ("win32", "opengl32.dll", "create_standalone_context()"),
    ],
)
def test_egl_is_named_only_on_linux(monkeypatch, platform, library, call):
    with monkeypatch.context() as patch:
        patch.setattr(context, "current_system", lambda **_: None)
        patch.setattr(context.sys, "platform", platform)
        with pytest.raises(crossbuf.ContextError) as no_context:
            crossbuf.device("opengl")
        patch.setattr(context, "installed", tuple)
        with pytest.raises(crossbuf.Unsupported) as no_library:
            crossbuf.device("opengl")
    assert call in str(no_context.value) and library in str(no_library.value)
    assert ("egl" in f"{no_context.value}{no_library.value}".lower()) == (platform == "linux")
