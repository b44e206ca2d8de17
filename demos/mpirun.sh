#!/usr/bin/env bash
# Open MPI's mpirun, for ranks that are all on this machine: as root or not, and on loopback only.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
exec mpirun.openmpi --oversubscribe --mca plm isolated --mca pml ob1 --mca btl self,vader \
    --mca oob_tcp_if_include lo "$@"
