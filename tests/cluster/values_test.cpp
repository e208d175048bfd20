// sdebug print and sdebug stacks --args, on ranks that run. oracle_test.cpp has the types of each language.
#include "tests/cluster/source.hpp"

namespace debugger_stop::testing {
namespace {

using Printing = Cluster;

TEST_F(Printing, ARunningRankIsReadAtOneMomentAndRunsOn) {
    Command srun = start_until("srun -N2 steps hold", "ready", 2);
    for (int i = 0; i < 5; ++i) EXPECT_EQ(values_of("'round - twin <= 1 && round >= twin'"), "0-1=true");
    EXPECT_EQ(values_of("field 'field.size()' 'field[899999:900001]' 'size(title)' nowhere wild"),
              "0-1=1048576 elements, least 1, greatest 1, first NaN at [900000]\n0-1=1048576\n0-1={1, "
              "nan}\n0-1=5008\n0-1=0x0\n0-1=0x700000000000 <bad pointer>");

    const std::string title = output_of("sdebug print title");
    EXPECT_THAT(title, AllOf(HasSubstr(R"("a\x1b[2J\"b\nxxx)"), ::testing::EndsWith("x\"...")));
    EXPECT_LT(title.size(), 1200);
    output_of("touch finish");
    EXPECT_EQ(srun.finish().status, 0);
    output_of("rm finish");
}

TEST_F(Printing, WhatIsNoValueIsSaidAsThatAndIsMissing) {
    const Command srun = start_until("srun -N2 steps hold", "ready", 2);
    const Outcome outcome =
        run("sdebug print -f json 'nowhere->corners' '*wild' feild 'field[1 << 20]' '1 / ($rank - 1)' "
            "'title.size + 1'");
    EXPECT_EQ(jq(outcome.out, "[.values[].groups | length]"), "[0,0,0,0,1,0]");
    EXPECT_THAT(jq(outcome.out, R"jq(.missing[] | "\(.ranks) \(.reason)")jq"),
                AllOf(HasSubstr("0-1 nowhere->corners is behind a null pointer"),
                      HasSubstr("0-1 *wild is behind a bad pointer"),
                      HasSubstr("0-1 no variable is called feild; did you mean field?"),
                      HasSubstr("0-1 field[1 << 20] is out of the bounds 0 to 1048575"),
                      HasSubstr("1 1 / ($rank - 1) is a division by zero")));
    EXPECT_EQ(outcome.status, 3);
    EXPECT_EQ(run("sdebug print feild").status, 1);
    EXPECT_THAT(run("sdebug print --frame main field").err, HasSubstr("no variable is called field"));
    EXPECT_THAT(run("sdebug print --frame absent field").err,
                HasSubstr("no frame with debug information is in absent"));
    EXPECT_EQ(values_of("--frame main 'argv[1]'"), "0-1=\"hold\"");
    const Outcome assignment = run("sdebug print round = 0");
    EXPECT_THAT(assignment.err, HasSubstr("nothing can be assigned"));
    EXPECT_EQ(assignment.status, 2);
}

TEST_F(Printing, AnOptimisedOutVariableIsNoValue) {
    const StoppedStep step("--debugger-stop-at=" + location_of("steps.cpp", "scatter") +
                           " steps-optimised scatter");
    EXPECT_EQ(run("sdebug print --frame main cells[0] what").status, 3);
    EXPECT_THAT(output_of("sdebug stacks --locals"), HasSubstr("<optimised out>"));
}

TEST_F(Printing, StacksHaveTheirFramesVariablesInEveryFormatAndEachLevelOfARecursionItsOwn) {
    const StoppedStep step("-N2 --debugger-stop-at=depth_of --debugger-stop-if='level == 1' steps walk");
    EXPECT_THAT(
        output_of("sdebug stacks --args"),
        AllOf(ContainsRegex("depth_of [^\n]*\n +level = 3\n[^\n]*\n +level = 2\n[^\n]*\n +level = 1$"),
              Not(HasSubstr("area"))));
    EXPECT_EQ(jq(output_of("sdebug stacks --locals -f json"),
                 R"(.. | .variables? // empty | .[] | select(.name == "area") | .groups)"),
              R"([{"ranks":"0-1","value":"16"}])");
    EXPECT_THAT(output_of("sdebug stacks --locals -f html"), HasSubstr(R"("name":"area","text":"16")"));
}

TEST_F(Printing, AFortranProcedureSeesItsHostAndWhatItsModuleUses) {
    write_file("scopes.f90", R"(module deep
  integer :: n = 7
end module
module between
  use deep
end module
module work
  use between
contains
  subroutine host()
    integer :: turn
    real :: tenth = 0.1
    character(8) :: names(2) = 'name'
    do turn = 1, 3
      call contained(turn * n)
    end do
  contains
    subroutine contained(k)
      integer :: k
      print *, k, turn, n, tenth, names
    end subroutine
  end subroutine
end module
program top
  use work, only: host
  integer :: n = 100
  call host()
  print *, n
end program
)");
    output_of("gfortran -g scopes.f90 -o scopes");
    const StoppedStep step(
        "--debugger-stop-at=scopes.f90:20 --debugger-stop-if='turn == 2 .and. k > 0' ./scopes");
    EXPECT_EQ(values_of("n 'k + turn' 'tenth == 0.1' 'len(names)' 'size(names)'"),
              "0=7\n0=16\n0=true\n0=8\n0=2");
}

TEST_F(Printing, CxxMembersAndPointersAreTheOnesThatAreMeant) {
    write_file("members.cpp", R"(#include <cstdlib>
#include <memory>
#include <string>
struct Base { int x = 1; };
struct Derived : Base { static const int x = 2; } derived;
struct Atom { char tag; double mass; } atoms[2] = {{'a', 1}, {'b', 2}};
std::unique_ptr<int, void (*)(void*)> owned((int*)calloc(1, sizeof(int)), free);
std::string one(1500, 'x'), other(1501, 'x');
int main() { return Derived::x; }
)");
    output_of("g++ -g members.cpp -o members");
    const StoppedStep step("--debugger-stop-at=main ./members");
    EXPECT_EQ(values_of("'*owned' atoms.tag atoms.mass Derived::x"),
              "0=0\n0={97 'a', 98 'b'}\n0={1, 2}\n0=2");
    EXPECT_EQ(run("sdebug print derived.x 'one == other'").out, "");
}

TEST_F(Printing, PythonsLocalsGlobalsAndAttributesAreRead) {
    write_file("loop.py", R"(import os, time
RATE = 0.001
class Config:
    layers = 12
    def __init__(self):
        self.name, self.sizes, self.table = "résumé", [1, 2.0, None], {"depth": 7}
def step(config, epoch, *, verbose=True):
    loss = float("nan") if os.environ["SLURM_PROCID"] == "1" else 2.0
    print("ready", flush=True)
    time.sleep(600)
step(Config(), 3)
)");
    std::vector<std::string> interpreters{"python3"};
    const std::string installed = run("ls /opt/sandbox/pythons/3.{8,10,12,14t,15}/bin/python3").out;
    for (const std::string_view found : split(installed, "\n")) interpreters.emplace_back(found);
    for (const std::string& interpreter : interpreters) {
        SCOPED_TRACE(interpreter);
        const Command srun = start_until("srun -N2 " + interpreter + " loop.py", "ready", 2);
        EXPECT_EQ(
            values_of(
                R"(loss 'epoch / 2' RATE verbose config config.name config.layers config.sizes 'config.sizes[-2]' 'config.table["depth"]')"),
            "0=2.0 1=nan\n0-1=1.5\n0-1=0.001\n0-1=True\n0-1=<Config>\n0-1=\"résumé\"\n0-1=12\n0-1=[1, 2.0, "
            "None]\n0-1=2.0\n0-1=7");
        EXPECT_THAT(
            output_of("sdebug stacks --args"),
            ContainsRegex("step [^\n]*\n +config = <Config>\n +epoch = 3\n +verbose = True\n +[^ l]"));
        output_of("scancel --me");
        ASSERT_TRUE(empties());
    }
}

TEST_F(Printing, SaysWhyAVariableOfPythonsIsOutOfReach) {
    write_file("nap.py", "import os\nstep = 1\nos.getppid()\n");
    const StoppedStep step("/usr/bin/python3 nap.py");
    EXPECT_THAT(run("sdebug print step").err, HasSubstr("no Python frame can be seen"));
    const Outcome outcome = run("sdebug continue --to Py_RunMain --if 'step == 1'");
    EXPECT_THAT(outcome.out + outcome.err, HasSubstr("a condition cannot use Python's"));
}

TEST_F(Printing, ATensorIsShownByItsType) {
    const std::string interpreter = "/opt/sandbox/applications/bin/python";
    if (run("test -x " + interpreter).status != 0)
        GTEST_SKIP() << "./dev installs PyTorch only where there is micromamba";
    write_file("model.py",
               "import time, torch\nmodel = torch.nn.Linear(3, 5)\nbatch = torch.zeros(3)\nprint('ready', "
               "flush=True)\ntime.sleep(600)\n");
    const Command srun = start_until("srun " + interpreter + " model.py", "ready", 1);
    EXPECT_EQ(values_of("batch model.weight model.out_features"), "0=<Tensor>\n0=<Parameter>\n0=5");
}

}  // namespace
}  // namespace debugger_stop::testing
