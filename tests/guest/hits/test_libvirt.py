# SPDX-License-Identifier: GPL-2.0-or-later
"""A real libvirt runs a real QEMU, nested in the guest."""

import pytest

from support.service import pick
from support.waiting import eventually

pytestmark = [pytest.mark.long, pytest.mark.machines("6.12-libvirt")]

# systemd's name for it lacks the underscore.
NAME = "web_1"
# cli; pause; jump back to the pause. The firmware runs the disk's first sector.
BOOT_SECTOR = (
    r"printf '\xfa\xf3\x90\xeb\xfc%505s\x55\xaa' '' >/tmp/spin.img; truncate -s 1M /tmp/spin.img"
)
DOMAIN = """
<domain type='kvm'>
  <name>{name}</name>
  <memory unit='MiB'>16</memory>
  <vcpu>2</vcpu>
  <cputune>
    <vcpupin vcpu='0' cpuset='{cpu}'/><vcpupin vcpu='1' cpuset='1'/><emulatorpin cpuset='0'/>
  </cputune>
  <os><type arch='x86_64' machine='pc'>hvm</type></os>
  <devices>
    <disk type='file'><source file='/tmp/spin.img'/><target dev='hda'/></disk>
    <controller type='usb' model='none'/><memballoon model='none'/>
  </devices>
</domain>
"""


def test_hits_on_a_domains_virtual_cpu(ipid, kernel, guest, cpu):
    guest.write("/tmp/domain.xml", DOMAIN.format(name=NAME, cpu=cpu))
    guest.run(f"{BOOT_SECTOR}; modprobe kvm-amd || modprobe kvm-intel; chmod 666 /dev/kvm")
    guest.run("systemctl restart libvirtd; virsh create /tmp/domain.xml", timeout=600)

    def is_spinning():
        registers = guest.run(f"virsh qemu-monitor-command --hmp {NAME} 'info registers'").stdout
        return "EIP=00007c0" in registers

    eventually(is_spinning, "the domain has booted", seconds=300)
    kernel.send("msr", 5, cpu=cpu, name="virt-reader")
    hits = ipid.ask("events --comm virt-reader --function __rdmsr_safe_on_cpu")["rows"]
    status = ipid.ask("status")
    guest.run(f"virsh destroy {NAME}", timeout=120)

    assert pick(hits, "vm", "vcpu", "victim") == [(NAME, 0, "CPU 0/KVM")] * 5
    assert all(hit["exit_ns"] > hit["stolen_ns"] for hit in hits), hits
    assert all(hit["victim_unit"].startswith("machine-qemu") for hit in hits), hits
    assert (status["watched_cpus"], status["isolated_cpus"]) == ("1-3", "2-3")
