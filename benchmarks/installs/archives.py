"""What the wheel and the sdist hold, and what they say of themselves."""

import ast
import sys
import tarfile
from importlib.metadata import packages_distributions
from zipfile import ZipFile

from environment import output_of
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

# Used on our behalf by another library, with no import statement of ours.
LOADED_BY_NAME = {"httptools", "psycopg", "python-multipart", "tzdata", "uvloop"}


def hold_the_package_and_no_more(source, wheel, sdist):
    tracked = set(output_of("git", "-C", source, "ls-files", "-z", "src").split("\0")) - {""}
    with ZipFile(wheel) as archive:
        in_wheel = {f"src/{name}" for name in archive.namelist() if ".dist-info/" not in name}
    with tarfile.open(sdist) as archive:
        in_sdist = {member.name.partition("/")[2] for member in archive if member.isfile()}
    assert in_wheel == tracked, sorted(in_wheel ^ tracked)[:10]
    needed = tracked | {"pyproject.toml", "README.md", "PKG-INFO", ".gitignore"}
    assert in_sdist == needed, sorted(in_sdist ^ needed)[:10]


def metadata_is_whole(metadata, pythons):
    fields = ("Summary", "Requires-Python", "Keywords", "Description")
    assert all(map(metadata.get, fields)), f"one of {fields} is empty"
    ask = "import sys; print('Programming Language :: Python :: %d.%d' % sys.version_info[:2])"
    wanted = {"Typing :: Typed", *(output_of(python, "-c", ask).strip() for python in pythons)}
    lacking = wanted - set(metadata.get_all("Classifier", []))
    assert not lacking, f"no classifier {sorted(lacking)}"


def imports_are_the_dependencies(source, metadata):
    """The jobs show that each is in the right extra."""
    declared = {
        canonicalize_name(Requirement(each).name) for each in metadata.get_all("Requires-Dist")
    }
    modules = {name for file in source.glob("src/**/*.py") for name in _imports(file)}
    providers = packages_distributions()
    used, undeclared = set(LOADED_BY_NAME), []
    for module in sorted(modules - sys.stdlib_module_names - {"control_layer"}):
        found = declared & set(map(canonicalize_name, providers.get(module, ())))
        used |= found
        if not found:
            undeclared.append(module)
    assert not undeclared, f"imported and not declared: {undeclared}"
    assert declared == used, f"declared or used, and not both: {sorted(declared ^ used)}"


def _imports(file):
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]
