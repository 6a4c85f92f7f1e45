# pmucheck as a LAVA job. For a real board, change device_type and the deploy and boot actions to
# those that write and boot its USB stick; the test action stays as it is.
#
#   pmucheck image -o /srv/pmucheck.img pause=0
job_name: pmucheck
device_type: qemu
visibility: public
context:
  arch: x86_64
timeouts:
  job: {minutes: 20}
  action: {minutes: 10}

actions:
  - deploy:
      to: tmpfs
      images:
        stick:
          url: file:///srv/pmucheck.img
          image_arg: -drive if=virtio,format=raw,file={stick}

  - boot:
      method: qemu
      media: tmpfs

  - test:
      monitors:
        - name: pmucheck
          start: TAP version 13
          end: crc32=[0-9a-f]{8}
          # One case for each check, and one named pmucheck for the verdict on the last line.
          pattern: '\n(?=(?:(?:not )?ok \d+ |# (?=pmucheck: ))(?P<test_case_id>\S+?):?\s)(?:ok \d+ \S+ # |# pmucheck: )?(?P<result>not ok|ok(?= \d+ \S+[\r\n])|SKIP pass|(?<!pmucheck: )SKIP|XFAIL|PASS|FAIL|ERROR)'
          fixupdict:
            ok: pass
            not ok: fail
            SKIP pass: fail  # the last line of a run that exercised nothing
            SKIP: skip
            XFAIL: skip
            PASS: pass
            FAIL: fail
            ERROR: fail
