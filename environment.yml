# The compiler and libraries for a user with no root: ./install uses this. Slurm is the site's own.
name: debugger-stop
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc>=16
  - gxx>=16
  - sysroot_linux-64=2.28
  - cmake>=4.4
  - ninja
  - pkg-config
  - asio
  - cli11
  - elfutils
  - fmt
  - libcap
  - libdeflate
  - libedit
  - nlohmann_json
  # For pkg-config, because elfutils names them.
  - liblzma-devel
  - zlib
