"""A QEMU guest without a network, and a shell in it."""

import base64
import socket
import subprocess

CPUS = 4


class Guest:
    """Boots `image`, whose changes are thrown away, with the tar file `files` unpacked in /srv.

    The CPU is emulated, so the guest is the same on every host: an AMD one with no PMU, whose MSRs
    read 0 and swallow writes.
    """

    def __init__(self, image, files, console):
        self.console = console
        self.socket, theirs = socket.socketpair()
        self.socket.settimeout(400)
        self.answers = self.socket.makefile("rb")
        with theirs, open(console, "wb") as log:
            self.qemu = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-nodefaults"]
                + ["-accel", "tcg", "-cpu", "EPYC", "-smp", str(CPUS), "-m", "1024", "-no-reboot"]
                + ["-nic", "none", "-display", "none", "-serial", "stdio"]
                + ["-kernel", image / "vmlinuz", "-initrd", image / "initrd.img"]
                + ["-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1 no_timer_check"]
                + ["-drive", f"file={image / 'root.img'},format=raw,if=virtio,snapshot=on"]
                + ["-drive", f"file={files},format=raw,if=virtio,readonly=on"]
                + ["-chardev", f"socket,id=agent,fd={theirs.fileno()}", "-device", "virtio-serial"]
                + ["-device", "virtserialport,chardev=agent,name=agent"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
            )
        assert self.answers.readline() == b"ready\n", console.read_text(errors="replace")
        self.run("tar -C /srv -xf /dev/vdb")

    def run(self, script, status=0):
        """Runs a script as root under `bash -e`, and checks its exit status unless that is None."""
        self.socket.sendall(base64.b64encode(script.encode()) + b"\n")
        answer = self.answers.readline()
        assert answer, "the guest died:\n" + self.console.read_text(errors="replace")
        code, *streams = answer.split(b",")
        stdout, stderr = (base64.b64decode(text).decode(errors="replace") for text in streams)
        assert status in (None, int(code)), f"{script}\n{stdout[-2000:]}\n{stderr}"
        return subprocess.CompletedProcess(script, int(code), stdout, stderr)

    def __call__(self, script):
        """The output of a script that must succeed."""
        return self.run(script).stdout.strip()

    def wait_for(self, condition):
        self.run(f"until {condition}; do ((SECONDS < 120)); sleep 0.2; done")

    def close(self):
        self.qemu.kill()
        self.qemu.wait()
        self.answers.close()
        self.socket.close()
