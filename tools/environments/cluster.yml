# What `./dev chart` checks the files of deploy/ with.
name: posenc-cluster
channels:
  - conda-forge
  - nodefaults
dependencies:
  - kubernetes-helm=4.2
  - kubernetes-server=1.34
  - etcd=3.4
  - prometheus=2.34
  - docker-compose=5
  - bubblewrap
  - python=3.12
  - pytest
  - pyyaml
