// Verdicts and reports on distributed training. PYTORCH may name another environment, as `./dev pytorches`
// does.

#include <regex>

#include "tests/cluster/mpis.hpp"

namespace debugger_stop::testing {
namespace {

std::string pytorch_folder() {
    const char* chosen = std::getenv("PYTORCH");
    return chosen != nullptr ? chosen : "/opt/sandbox/applications";
}

const std::string training = fmt::format("{}/bin/python {}training.py ", pytorch_folder(), programs);

std::string line_of(const std::string& comment) { return place_of("training.py", "# " + comment); }

using Cases = std::vector<std::pair<std::string, std::string>>;

/// Each takes a job of its own, in which every rank imports PyTorch.
Cases first_or_all(std::size_t count, Cases cases) {
    if (!wants_every_case()) cases.resize(count);
    return cases;
}

class TrainingJob : public ScriptedJob {
public:
    TrainingJob(int ranks, const std::string& command)
        : ScriptedJob(Place::sbatch, fmt::format("-N{}", ranks), command), ranks_(ranks) {}

    /// Once every rank has begun the case.
    std::string why(const std::string& name, const std::string& pattern) const {
        await("ready " + name + "\n", ranks_);
        return ScriptedJob::why(pattern);
    }

    /// The case must have this verdict. It is then ended, if it can be.
    void expect(const std::string& name, const std::string& pattern) const {
        EXPECT_TRUE(says(why(name, pattern), pattern)) << name;
        output_of("touch " + name);
    }

private:
    int ranks_;
};

class Training : public Cluster {
protected:
    void SetUp() override {
        if (run(fmt::format("test -x {}/bin/python -a -x {}", pytorch_folder(), apptainer)).status != 0)
            GTEST_SKIP() << "./dev installs PyTorch only where there is micromamba";
        output_of("rm -f *");
    }

    static std::string skipped_collective(int odd_rank, std::string_view others) {
        return fmt::format(
            "^deadlock {0}\n.*\n  rank {0} calls barrier {1} where {2} all_reduce {3}, as collective 13 of "
            "the default group\n",
            odd_rank, line_of("skips the metrics"), others, line_of("syncs the metrics"));
    }
};

TEST_F(Training, EachWayOfBeingLateNamesTheRankAndItsLine) {
    const TrainingJob job(3, "srun " + training + "absent loader lock spin-late slow overlap healthy skip");
    job.expect("absent", "^blocked 2\n.*\n.*\n  ranks 0-1 wait in init_process_group");
    job.expect(
        "loader",
        fmt::format(
            "^blocked 2\n.*\n  rank 2 waits for its DataLoader worker, which waits in .*, in await_end {}\n"
            "  ranks 0-1 wait for it in backward {}",
            place_of("training.py", "time.sleep.0.1"), line_of("reduces the gradients")));
    job.expect("lock",
               "^blocked 2\n.*\n  rank 2 waits on a Python lock, in misbehave " + line_of("wants the lock"));
    job.expect("spin-late", "^blocked 2\n.*\n.*\n  ranks 0-1 wait in all_reduce " +
                                line_of("is started in time") + " for rank 2");
    job.expect("slow",
               "^straggler 2\n.*\n  rank 2: [0-9]+% in compute .*; ranks 0-1: [0-9]+% waiting in all_reduce");
    job.await("ready overlap", 3);
    EXPECT_NE(jq(job.sdebug("deadlock", "-f json").out, ".verdict"), "deadlock");
    job.expect("overlap", "^progressing");
    job.expect("healthy", "^progressing");
    job.expect("skip", "^deadlock 2\n.*\n  rank 2 calls barrier");
    EXPECT_EQ(jq(job.sdebug("queues", "-f json").out, "[.collectives[] | .call, .data]"),
              R"(["all_reduce","1 float32","all_reduce","1 float32","barrier",null])");
}

TEST_F(Training, ASkippedCollectiveIsNamedUnderTorchrunInAShortView) {
    const TrainingJob job(
        4, fmt::format(
               "WORKERS=2 srun -n2 -N2 {}/bin/torchrun --nnodes 2 --nproc-per-node 2 --rdzv-backend c10d "
               "--rdzv-endpoint n1:29612 {}training.py skip",
               pytorch_folder(), programs));
    job.expect("skip", skipped_collective(3, "ranks 0-2 call"));
    const std::string stacks = job.sdebug("stacks").out;
    EXPECT_LT(count_of(stacks, "\n"), 40) << stacks;
    EXPECT_THAT(stacks,
                AllOf(ContainsRegex("barrier [^\n]*\n[^\n]*c10d::Work::wait[^\n]*\n[^\n]*\n[^\n]*rank "
                                    "3/[0-9]+,3/[^\n]*\n[^\n]*\\[idle DataLoader worker]"),
                      ContainsRegex("rank 3 on n[12], in barrier, called from misbehave " +
                                    line_of("skips the metrics"))));
}

TEST_F(Training, TheRecorderIsFoundInAStrippedLibraryInsideApptainer) {
    output_of(
        fmt::format("strip -o libtorch_cpu.so {}/lib/libtorch_cpu.so; mkdir -p "
                    "image/{{dev,etc,home,opt,proc,sys,tmp,usr}}; "
                    "cp -d /bin /lib /lib64 image",
                    pytorch_folder()));
    const TrainingJob job(2, fmt::format("srun {} --silent exec --pid --bind "
                                         "/usr,/opt,$PWD/libtorch_cpu.so:{}/lib/libtorch_cpu.so image {}skip",
                                         apptainer, pytorch_folder(), training));
    job.expect("skip", std::regex_replace(skipped_collective(1, "rank 0 calls"), std::regex("deadlock 1"),
                                          "deadlock 0-1"));
    output_of("rm -r libtorch_cpu.so image");
}

using TrainingDeadlocks = Training;

TEST_F(TrainingDeadlocks, AreFoundFromTheEntriesWhereNoStackShowsThem) {
    TrainingJob(3, "srun " + training + "spin-skip")
        .expect("spin-skip", "^deadlock 2\n.*\n  rank 2 calls barrier .* where ranks 0-1 call all_reduce");
    if (!wants_every_case()) return;
    TrainingJob(2, "srun " + training + "spin-orders")
        .expect("spin-orders", "^deadlock 0-1\n.*\n  rank 0 waits in all_reduce .* for rank 1, in 'group 1 ");
}

TEST_F(TrainingDeadlocks, OfGroupsSizesMessagesAndExits) {
    for (const auto& [name, pattern] : first_or_all(
             2,
             {{"orders", "^deadlock 0-1\n.*\n.*\n  rank 1 waits in all_reduce " + line_of("enters a group") +
                             " for rank 0, in 'group 2 "},
              {"roots",
               "rank 1 calls broadcast .* with 8 float32 where rank 0 calls broadcast .* with 4 float32"},
              {"receives", "^deadlock 0-1\n.*\n  rank 0 waits in recv " + line_of("receives first") +
                               " for rank 1, tag 0"},
              {"tags",
               "rank 0 waits in send .* for rank 1, tag 7\n  rank 1 waits in recv .* for rank 0, tag 8, in "
               "'group 1 "},
              {"vanish",
               "^deadlock 1\n.*\n  rank 1 has exited\n  rank 0 waits in all_reduce .* for rank 1"}})) {
        TrainingJob(2, "srun --wait=0 " + training + name).expect(name, pattern);
    }
}

TEST_F(TrainingDeadlocks, AreUnknownWithoutTheFlightRecorder) {
    const TrainingJob job(2, "TORCH_FR_BUFFER_SIZE=0 srun " + training + "skip");
    job.expect("skip", "^unknown");
    EXPECT_THAT(job.sdebug("queues").out,
                ContainsRegex("^ranks 0-1: queues are unavailable: [^\n]*TORCH_FR_BUFFER_SIZE"));
}

using TrainingReports = Training;

TEST_F(TrainingReports, OnlyARealHangIsReported) {
    const TrainingJob job(2,
                          "srun --debugger-hang=2s " + training + "healthy checkpoint evaluation spin-late");
    for (const std::string name : {"healthy", "checkpoint", "evaluation"}) {
        job.await("ready " + name, 2);
        output_of("sleep 5; touch " + name);  // Time enough for a false report.
    }
    EXPECT_THAT(job.await("ready spin-late", 2), Not(HasSubstr("has moved")));
    EXPECT_THAT(job.await("the ranks are here"),
                AllOf(HasSubstr("is blocked by rank 1"), HasSubstr("await_end (training.py:")));
}

TEST_F(TrainingReports, LeadWithTheRankAtFault) {
    write_file("finally.py", R"(import os, time, torch, torch.distributed as dist
dist.init_process_group("gloo", "tcp://n1:29613", rank=int(os.environ["SLURM_PROCID"]), world_size=2)
try:
    if dist.get_rank() == 1: time.sleep(0.5); raise ValueError("NaN")
    dist.all_reduce(torch.ones(1))
finally:
    is_first = dist.get_rank() == 1
    dist.destroy_process_group()
    time.sleep(600 if is_first else 0)
)");
    const std::string first = "^(srun: )?debugger-stop: ";
    for (const auto& [command, pattern] : first_or_all(
             2,
             {{training + "raise",
               first + "rank 1 [^\n]*failed: ValueError: shard 7 is corrupt\n.*the other ranks.*all_reduce"},
              {"env TIMEOUT=8 " + training + "late",
               first + "rank 1 of step [^\n]* never arrived at all_reduce " + line_of("syncs the metrics") +
                   ", collective 13 of the default group\n.*" + line_of("is late") +
                   ".*rank 0 [^\n]*then failed: RuntimeError: [^\n]*Timed out"},
              {training + "quit",
               first + "rank 1 [^\n]* never arrived at all_reduce " + line_of("syncs the metrics")},
              {pytorch_folder() + "/bin/python finally.py",
               first + "rank 1 [^\n]* had left its process group.*while handling ValueError: NaN, from "
                       "finally.py:4"},
              {training + "sizes",
               first +
                   "in step [^\n]* with 1048576 float32 where rank 0 calls all_reduce [^\n]* with 1 float32"},
              {training + "worker-fault",
               first + "process [0-9]+ \\(a DataLoader worker\\), a child of rank 1 [^\n]*SIGSEGV.*" +
                   line_of("faults in the worker")},
              {training + "worker-error",
               first + "rank 1 [^\n]*in DataLoader worker.*in __getitem__.*shard 5 is unreadable"}})) {
        EXPECT_THAT(
            run("srun -K -w n1,n2 -N2 --debugger-crash " + command + " 2>&1 | grep debugger-stop:").out,
            ContainsRegex(pattern));
        EXPECT_TRUE(empties());
    }
}

}  // namespace
}  // namespace debugger_stop::testing
