"""One guest for all the tests, with the package that "./run package" built installed in it."""

import pathlib
import re
import subprocess
import tarfile

import pytest
from guest import Guest

HERE = pathlib.Path(__file__).resolve().parent
PACKAGES = HERE.parents[1] / "build" / "package"


def output_of(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def dependencies_of(package):
    """The first of each group of alternatives, without versions."""
    return re.findall(r"(?:^|, )([^ ,]+)", output_of("dpkg-deb", "--field", package, "Depends"))


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    (package,) = PACKAGES.glob("ibsd_*.deb")
    image = pathlib.Path(output_of(HERE / "make-image", *dependencies_of(package)))
    scratch = tmp_path_factory.mktemp("guest")
    with tarfile.open(scratch / "files.tar", "w") as files:
        files.add(package, "ibsd.deb")

    guest = Guest(image, scratch / "files.tar", scratch / "console.log")
    guest("dpkg -i /srv/ibsd.deb")
    guest("useradd -G ibsd-admin admin; useradd -G ibsd member; useradd outsider")
    yield guest
    guest.close()


@pytest.fixture
def guest(installed):
    """The guest with the service running. A failing test shows the service's log."""
    installed("systemctl reset-failed; systemctl start ibsd")
    cursor = installed("journalctl -q -n 0 --show-cursor").split()[-1]
    yield installed
    installed("systemctl stop 'job-*'")
    print(installed(f"journalctl -q --after-cursor '{cursor}'"))
