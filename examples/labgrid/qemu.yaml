# A labgrid target for test_pmucheck.py: QEMU with pmucheck's simulator. A real board needs only a
# console driver and a power driver here, and the stick in its USB port.
#
#   pmucheck image -o /srv/pmucheck.img exit=halt
targets:
  main:
    drivers:
      QEMUDriver:
        qemu_bin: qemu
        machine: pc
        cpu: max
        memory: 256M
        bios: ovmf
        disk: stick
        extra_args: >-
          -nodefaults -icount shift=5,sleep=off
          -plugin /usr/local/lib/pmucheck/pmucheck-sim.so,cpu=alderlake-n
tools:
  qemu: /usr/bin/qemu-system-x86_64
images:
  ovmf: /usr/share/ovmf/OVMF.fd
  stick: /srv/pmucheck.img
