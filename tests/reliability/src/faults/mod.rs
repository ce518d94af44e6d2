//! Failing each system call of each scenario, with each error that it can have.

mod catalogue;
pub(crate) mod supervisor;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use syscalls::{Errno, Sysno};

use crate::rig::Squeeze;
use crate::scenarios::{HEAP_LEAKED, LEAKY, Run};
use crate::{case, scenarios};

/// With stdin to stderr closed, the library has to move each new descriptor, which can fail too.
const SQUEEZE: Squeeze = Squeeze::ClosedStdio;

/// How many calls in a row a fault lasts for. The longer one also hits the retry or the undoing.
const DURATIONS: [usize; 2] = [1, 3];

/// What a case prints if its fault happened. Timing can make the call rarer than it was when counted.
const INJECTED: &str = "injected";

pub(crate) struct Fault {
    call: Sysno,
    errno: i32,
    /// Which of the library's calls of this kind fail, counting from 0.
    calls: std::ops::Range<usize>,
}

impl Fault {
    pub(crate) fn new(call: &str, errno: &str, nth: usize, times: usize) -> Result<Self> {
        let named = |&number: &i32| Errno::new(number).name() == Some(errno);
        Ok(Self {
            call: call.parse().ok().context("no such system call")?,
            errno: (1..256).find(named).context("no such errno")?,
            calls: nth..nth + times,
        })
    }
}

struct Planned {
    arguments: String,
    call: String,
    is_falsehood: bool,
}

/// Runs up to `most` cases, chosen by `seed`.
pub(crate) fn check(seed: u64, most: usize) -> Result<()> {
    require_that_a_leak_shows()?;
    let mut plan = plan(scenarios::runs().collect())?;
    let all = plan.len();
    fastrand::Rng::with_seed(seed).shuffle(&mut plan);
    plan.truncate(most);
    let arguments: Vec<_> = plan.iter().map(|case| case.arguments.clone()).collect();
    let endings = case::run_all(&arguments, &[case::NO_LEAK_SANITIZER])?;

    let (excused, judged): (Vec<_>, Vec<_>) = (plan.iter().zip(&endings))
        .partition(|(case, ending)| case.is_falsehood && ending.complained);
    case::require_all_passed(judged.iter().map(|&(_, ending)| ending))?;
    let injected = endings
        .iter()
        .filter(|ending| ending.stdout.trim() == INJECTED)
        .count();
    ensure!(
        injected * 10 >= plan.len() * 9,
        "only {injected} of {} faults happened",
        plan.len()
    );
    let calls: BTreeSet<_> = plan.iter().map(|case| &case.call).collect();
    println!(
        "faults: {} of {all} cases run, {injected} faults injected into {} system calls; {} were falsehoods that cost an event or a resource",
        plan.len(),
        calls.len(),
        excused.len(),
    );
    Ok(())
}

fn require_that_a_leak_shows() -> Result<()> {
    let plan = plan(vec![(LEAKY.0, "own")])?;
    let first = plan.into_iter().find(|case| case.call == "epoll_create1");
    let first = first.context("a loop needs no epoll set")?.arguments;
    let ending = case::run_all(&[first], &[case::NO_LEAK_SANITIZER])?.remove(0);
    ensure!(
        ending.complained && ending.report.contains(HEAP_LEAKED),
        "a deliberate leak went unnoticed: {}",
        ending.report
    );
    Ok(())
}

fn plan(runs: Vec<(&str, &str)>) -> Result<Vec<Planned>> {
    let listings = runs
        .iter()
        .map(|(scenario, driver)| format!("list-calls {scenario} {driver}"));
    let listings = case::run_all(&listings.collect::<Vec<_>>(), &[case::NO_LEAK_SANITIZER])?;
    case::require_all_passed(&listings)?;

    let mut plan = Vec::new();
    for ((scenario, driver), listing) in runs.into_iter().zip(&listings) {
        let mut counts = BTreeMap::new();
        let mut lines = listing.stdout.lines();
        let heap = lines.next().context("an empty listing")?;
        for call in lines {
            let count: &mut usize = counts.entry(call).or_default();
            let nth = std::mem::replace(count, *count + 1);
            let errors = catalogue::errors_of(call)
                .with_context(|| format!("{scenario} calls {call}, which the catalogue lacks"))?;
            for errno in errors.filter(|errno| !catalogue::is_untold(scenario, call, errno)) {
                plan.extend(DURATIONS.map(|times| Planned {
                    arguments: format!(
                        "fail {scenario} {driver} {call} {errno} {nth} {times} {heap}"
                    ),
                    call: call.into(),
                    is_falsehood: catalogue::is_falsehood(scenario, call, errno),
                }));
            }
        }
    }
    Ok(plan)
}

/// Prints how much heap a scenario keeps without a fault, and then the library's system calls in it.
pub(crate) fn list_calls(scenario: &str, driver: &str) -> Result<()> {
    use std::sync::Mutex;
    // Its room is reserved, since the stopped thread may hold the allocator's lock.
    static CALLS: Mutex<Vec<Sysno>> = Mutex::new(Vec::new());
    let calls = || CALLS.lock().expect("nothing panics under this lock");
    calls().reserve(100_000);
    supervisor::start(&[], move |call, arguments| {
        calls().extend(catalogue::is_the_librarys(call.name(), arguments).then_some(call));
        None
    })?;
    let run = Run::new(scenario, driver, SQUEEZE)?;
    let heap = run.heap_kept()?;
    println!("{heap}");
    calls().iter().for_each(|call| println!("{call}"));
    // What the first run kept is no leak only if a second keeps nothing.
    run.keeping_at_most(0)
}

/// `heap` is what the scenario keeps without a fault.
pub(crate) fn run_case(scenario: &str, driver: &str, fault: Fault, heap: usize) -> Result<()> {
    let mut seen = 0;
    supervisor::start(&[fault.call], move |call, arguments| {
        let counts = catalogue::is_the_librarys(call.name(), arguments);
        let fails = counts && fault.calls.contains(&seen);
        seen += usize::from(counts);
        fails.then_some(fault.errno)
    })?;
    let result = Run::new(scenario, driver, SQUEEZE)?.keeping_at_most(heap);
    if supervisor::injected() > 0 {
        println!("{INJECTED}");
    }
    result
}
