#!/usr/bin/env bash
# Run a study through a real one-node Slurm, requeue a job in the middle of its training, run the
# study again without Slurm, and fail unless both give the same tables.
#
#     sudo env "PATH=$PATH" tools/one-node-slurm.sh [SNAKEMAKE ARGUMENTS]
#
# It needs root, Debian's slurm-wlm, munge and iproute2, and `listlab` on PATH. The study is the
# demo unless a --configfile says otherwise; give files by absolute path. REQUEUE names the run to
# interrupt, and GPU (gpus or gres) how to ask for the dummy GPUs. docs/cluster.md has more.
set -euo pipefail

requeue=${REQUEUE:-demo/hypertenet/seed0}

fail() {
    echo "Error: $*" >&2
    exit 1
}

if [[ ${1:-} != --inside ]]; then
    ((EUID == 0)) || fail "Slurm's daemons need root; run this with sudo."
    PATH=$PATH:/usr/sbin:/sbin
    for program in listlab slurmctld slurmd sbatch munged mungekey ip unshare; do
        command -v $program >/dev/null || fail "$program is not on PATH; install it."
    done
    # Slurm listens on every address, so it gets a network with nothing but loopback. Its files
    # are mounted over the machine's. The kernel ends what is left of its processes with this one.
    exec unshare --net --uts --mount --pid --fork --kill-child --mount-proc \
        bash "${BASH_SOURCE[0]}" --inside "$@"
fi
shift

work=$(mktemp -d /tmp/listlab-slurm.XXXXXX)
# munged insists that everyone can reach its socket.
chmod 755 "$work"
started=()

stop() {
    if ((${#started[@]})); then
        kill "${started[@]}" 2>/dev/null || true
    fi
    echo "Results and logs are in $work"
}
trap stop EXIT
trap 'exit 130' INT TERM

# await SECONDS WHAT COMMAND...
await() {
    local deadline=$((SECONDS + $1)) what=$2
    shift 2
    until "$@"; do
        ((SECONDS < deadline)) || fail "Timed out waiting for $what."
        sleep 0.2
    done
}

node_is_idle() { [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; }

start_cluster() {
    hostname localhost
    ip link set lo up
    # Address lookup fails while 127.0.0.1 is the only address.
    ip address add 127.0.0.2/8 dev lo

    mkdir "$work"/{etc,state,spool,munge}
    # Two devices that lead nowhere stand in for GPUs.
    mknod "$work/gpu0" c 1 3
    mknod "$work/gpu1" c 1 5
    echo "Name=gpu Type=dummy File=$work/gpu[0-1]" >"$work/etc/gres.conf"
    echo "CgroupPlugin=cgroup/v1" >"$work/etc/cgroup.conf"
    cat >"$work/etc/slurm.conf" <<EOF
ClusterName=listlab
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge/socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000 Gres=gpu:dummy:2
PartitionName=main Nodes=localhost Default=YES State=UP
EOF
    # The executor plugin drops SLURM_CONF, so the files must be in the usual place.
    mount --bind "$work/etc" /etc/slurm
    unset SLURM_CONF

    mungekey --create --keyfile "$work/munge/key"
    munged --foreground --key-file "$work/munge/key" --socket "$work/munge/socket" \
        --pid-file "$work/munge/pid" --seed-file "$work/munge/seed" &>"$work/munged.log" &
    started+=($!)
    await 20 munged test -S "$work/munge/socket"
    slurmctld -D &>"$work/slurmctld.log" &
    started+=($!)
    slurmd -D -N localhost &>"$work/slurmd.log" &
    started+=($!)
    await 60 "the node" node_is_idle
}

has_checkpoint() {
    kill -0 "$snakemake" 2>/dev/null || fail "The run ended before $requeue wrote a checkpoint."
    # An epoch's line follows its checkpoint.
    grep -qs ' epoch ' "results/logs/train/$requeue.log"
}

job_is_pending() { [[ $(squeue --noheader --jobs "$job" --format=%T) == PENDING ]]; }

requeue_in_training() {
    await 3600 "a checkpoint of $requeue" has_checkpoint
    local wildcards=${requeue/\/seed//}
    job=$(squeue --noheader --states RUNNING --format '%i %k' |
        awk -v comment="rule_train_wildcards_${wildcards//\//_}" '$2 == comment { print $1 }')
    [[ $job ]] || fail "$requeue finished too soon to be requeued; set REQUEUE to a longer run."
    echo "Requeueing job $job, which trains $requeue"
    scontrol requeue "$job"
    # Slurm holds a requeued job back for two minutes.
    await 120 "the requeue" job_is_pending
    scontrol update JobId="$job" StartTime=now
}

start_cluster
mkdir "$work"/{slurm,local}

cd "$work/slurm"
listlab run --workflow-profile slurm --slurm-keep-successful-logs --retries 0 \
    --slurm-init-seconds-before-status-checks 2 --seconds-between-status-checks 2 \
    --config "compute={checkpoint_seconds: 0, gpu: ${GPU:-gpus}, gpu_model: dummy}" "$@" &
snakemake=$!
started+=($snakemake)
requeue_in_training
wait $snakemake || fail "The run through Slurm failed."
unset 'started[-1]'
squeue --states all --Format \
    JobID:6,State:11,RestartCnt:14,MinMemory:11,TimeLimit:11,tres-per-job:18,tres-per-node:18,Comment:60
grep '^Resuming' "results/logs/train/$requeue.log" || fail "$requeue did not resume."

cd "$work/local"
listlab run --cores 2 "$@" || fail "The local run failed."

for table in results/reports/*/{results,significance}.csv; do
    diff "$table" "$work/slurm/$table" || fail "$table differs between the two runs."
    echo "$table is the same through Slurm and locally"
done
