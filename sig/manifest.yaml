dependencies:
  - name: digest
  - name: fileutils
  - name: json
  - name: open3
  - name: optparse
  - name: securerandom
  - name: tmpdir
