//! Cuts a failing program down to one where every part matters.

use sdevent_test_support::random::Program;

/// The smallest program found, by deleting parts of `program`, that still `fails`.
pub(crate) fn shrink(mut program: Program, mut fails: impl FnMut(&Program) -> bool) -> Program {
    loop {
        let mut shrunk = thin(&mut program, &mut fails, |program| &mut program.reactions);
        shrunk |= thin(&mut program, &mut fails, |program| &mut program.steps);
        for index in 0..program.reactions.len() {
            shrunk |= thin(&mut program, &mut fails, |program| {
                &mut program.reactions[index].actions
            });
        }
        if !shrunk {
            return program;
        }
    }
}

/// Deletes ever shorter runs from one list, and says whether any could go.
fn thin<T>(
    program: &mut Program,
    fails: &mut impl FnMut(&Program) -> bool,
    list: impl Fn(&mut Program) -> &mut Vec<T>,
) -> bool {
    let before = list(program).len();
    let mut run = before;
    while run > 0 {
        let mut end = list(program).len();
        while end > 0 {
            let start = end.saturating_sub(run);
            let mut candidate = program.clone();
            list(&mut candidate).drain(start..end);
            if fails(&candidate) {
                *program = candidate;
            }
            end = start;
        }
        run /= 2;
    }
    list(program).len() < before
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile;
    use sdevent_test_support::random::Step;

    #[test]
    fn only_what_the_failure_needs_is_left() {
        let runs = |program: &Program| {
            program
                .steps
                .iter()
                .filter(|step| matches!(step, Step::Run))
                .count()
        };
        let acts = |program: &Program| {
            program
                .reactions
                .iter()
                .any(|reaction| !reaction.actions.is_empty())
        };
        let fails = |program: &Program| runs(program) >= 2 && acts(program);
        let large = (0..).map(profile::program).find(fails).unwrap();

        let small = shrink(large, fails);

        assert!(matches!(small.steps[..], [Step::Run, Step::Run]));
        assert!(matches!(&small.reactions[..], [only] if only.actions.len() == 1));
    }
}
