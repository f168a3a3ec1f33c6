"""Narrows the conformance and ordering suites to the parties that a lane has."""

from dataclasses import replace


def _words(value):
    if isinstance(value, tuple | list):
        return {word for part in value for word in _words(part)}
    return {value} if isinstance(value, str) else set()


def keep_to(rows, names, api, also=()):
    """Pair only the rows of `names`, and return a hook that keeps the tests in which `api` meets them.

    A test tells its rows by its parameters. `also` names those to keep that do not.
    """
    others = rows.keys() - names
    for name in others:
        rows[name] = replace(rows[name], only_with=(name,))
    subjects = {name for name in names if rows[name].api == api}

    def wanted(item):
        if item.path.parent.name not in ("conformance", "ordering") or item.originalname in also:
            return True
        words = _words(list(item.callspec.params.values())) if hasattr(item, "callspec") else set()
        return words & subjects and not words & others

    def pytest_collection_modifyitems(config, items):
        config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
        items[:] = filter(wanted, items)

    return pytest_collection_modifyitems
