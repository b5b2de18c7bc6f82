//! Learns the steps of a request from the traffic of several like it, and knows one of them when it comes again.

use super::follow::{Background, Follower, Pattern};
use super::traffic::Message;

/// The traffic from the sending of one plain request until the backend had finished with it.
pub struct Sample {
    pub messages: Vec<Message>,
    pub answered_us: u64,
}

/// A call that the backend makes for every such request.
#[derive(Clone, Debug)]
pub struct LearntStep {
    pub name: String,
    pub pattern: Pattern,
    /// How many calls of the same pattern come before it.
    occurrence: usize,
    pub has_reply: bool,
    /// It comes after the caller has had its answer.
    pub is_deferred: bool,
}

/// The steps of the last sample that the others have too. What only some have is a cache being filled, a
/// connection being opened, or a poller that was too slow to show in the background.
pub fn learn(samples: &[Sample], background: &Background) -> Vec<LearntStep> {
    let mut all: Vec<_> = samples.iter().map(|sample| steps_of(sample, background)).collect();
    let last = all.pop().unwrap_or_default();
    let count = |steps: &[LearntStep], step: &LearntStep, is_alike: fn(&Pattern, &Pattern) -> bool| {
        steps.iter().filter(|other| is_alike(&other.pattern, &step.pattern)).count()
    };
    let is_in = |others: &[LearntStep], place: usize, step: &LearntStep| {
        // A size changes when a statement has been prepared, so as many calls to the dependency will do.
        let has_position =
            || count(others, step, Pattern::is_beside) > count(&last[..place], step, Pattern::is_beside);
        count(others, step, Pattern::matches) > step.occurrence
            || (step.pattern.is_known_by_size() && has_position())
    };
    let kept =
        last.iter().enumerate().filter(|(place, step)| all.iter().all(|others| is_in(others, *place, step)));
    kept.map(|(_, step)| step.clone()).collect()
}

fn steps_of(sample: &Sample, background: &Background) -> Vec<LearntStep> {
    let mut follower = Follower::new(background.clone());
    let replies = sample.messages.iter().filter(|message| message.reply.is_some());
    let answered: std::collections::HashSet<_> = replies.map(|reply| reply.number).collect();
    let mut steps: Vec<LearntStep> = Vec::new();
    for message in &sample.messages {
        let Some(pattern) = follower.see(message) else { continue };
        steps.push(LearntStep {
            name: message.call.name.clone(),
            occurrence: steps.iter().filter(|earlier| earlier.pattern.matches(&pattern)).count(),
            pattern,
            has_reply: answered.contains(&message.number),
            is_deferred: message.at_us > sample.answered_us,
        });
    }
    steps
}

/// Where a call is stopped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    BeforeDependency,
    /// The dependency has acted, and the backend has not heard so.
    AfterDependency,
}

/// What a relay must do with a message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Catch {
    Hold,
    /// For a call that gets no reply, which could be held in its place.
    ForwardThenHold,
}

/// Waits for one step of one request.
pub struct Trap {
    step: LearntStep,
    moment: Moment,
    /// Any call to the step's dependency counts towards its occurrence.
    is_by_position: bool,
    matched: usize,
    /// The number of the step's call, once that is on its way.
    awaited_reply: Option<u64>,
}

impl Trap {
    pub fn new(step: LearntStep, moment: Moment) -> Self {
        Self { step, moment, is_by_position: false, matched: 0, awaited_reply: None }
    }

    /// For a step that is known only by its size, and did not come in a request that made `calls` calls to its
    /// dependency. Sizes change for good once a driver has prepared its statements, so the step's position serves.
    pub fn by_position(steps: &[LearntStep], place: usize, moment: Moment, calls: usize) -> Option<Self> {
        let step = &steps[place];
        if !step.pattern.is_known_by_size() {
            return None;
        }
        let position =
            steps[..place].iter().filter(|earlier| earlier.pattern.is_beside(&step.pattern)).count();
        let step = LearntStep { occurrence: position.min(calls.checked_sub(1)?), ..step.clone() };
        Some(Self { is_by_position: true, ..Self::new(step, moment) })
    }

    /// `pattern` is what the request's follower made of the message.
    pub fn check(&mut self, message: &Message, pattern: Option<&Pattern>) -> Option<Catch> {
        if message.reply.is_some() && self.awaited_reply == Some(message.number) {
            return Some(Catch::Hold);
        }
        let is_alike = if self.is_by_position { Pattern::is_beside } else { Pattern::matches };
        if !is_alike(pattern?, &self.step.pattern) {
            return None;
        }
        self.matched += 1;
        if self.matched != self.step.occurrence + 1 {
            return None;
        }
        if self.moment == Moment::BeforeDependency || message.reply.is_some() {
            return Some(Catch::Hold);
        }
        if !self.step.has_reply {
            return Some(Catch::ForwardThenHold);
        }
        self.awaited_reply = Some(message.number);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::protocols::{Call, Role, shape_of};
    use crate::backend::traffic::Mention;

    /// Calls such as `1 INSERT payments +key`, each with its connection first, and each followed by its reply.
    /// `+key` and `+other` say whom the call mentions, `+found` that its reply has rows, and `#` gives only a size.
    fn traffic(calls: &str) -> Vec<Message> {
        let mut open = std::collections::HashSet::new();
        let mut messages = Vec::new();
        for (number, text) in (0..).zip(calls.split(", ")) {
            let (connection, rest) = text.split_once(' ').unwrap();
            let name = rest.split(" +").next().unwrap();
            let role = match name.split(' ').next().unwrap() {
                "BEGIN" => {
                    open.insert(connection);
                    continue;
                }
                "COMMIT" => Role::Commit,
                "SELECT" | "GET" => Role::Read,
                "BRPOP" => Role::Wait,
                "#" => Role::Unknown,
                _ => Role::Write,
            };
            let in_transaction =
                if role == Role::Commit { !open.remove(connection) } else { open.contains(connection) };
            let size = name.strip_prefix("# ").map(|size| size.parse().unwrap());
            let shape = if size.is_some() { 0 } else { shape_of(name) };
            let call = Call { name: name.to_owned(), shape, size, role, in_transaction };
            let mention = [("+key", Mention::Key), ("+other", Mention::OtherRecord)];
            let mention =
                mention.iter().find(|(flag, _)| rest.contains(flag)).map_or(Mention::None, |found| found.1);
            let connection = connection.parse().unwrap();
            let request = Message { number, connection, call, mention, ..Message::default() };
            let reply = Message {
                reply: Some(rest.contains("+found").into()),
                mention: Mention::None,
                ..request.clone()
            };
            messages.extend([request, reply]);
        }
        messages
    }

    fn background(idle: &str) -> Background {
        let mut background = Background::default();
        background.extend(&traffic(idle));
        background
    }

    fn learnt(idle: &str, samples: &[&str]) -> Vec<LearntStep> {
        let sample = |calls: &&str| Sample { messages: traffic(calls), answered_us: 0 };
        learn(&samples.iter().map(sample).collect::<Vec<_>>(), &background(idle))
    }

    const POLL: &str = "2 BEGIN, 2 SELECT jobs, 2 COMMIT";

    #[test]
    fn steps_are_told_from_other_traffic() {
        let amid_polls =
            format!("1 BEGIN, {POLL}, 1 INSERT payments, {POLL}, 1 COMMIT, 3 POST /payouts, {POLL}");
        for (idle, samples, expected) in [
            // The request's COMMIT is kept, although the poller sends the same bytes.
            (POLL, &[amid_polls.as_str()][..], "INSERT payments, COMMIT, POST /payouts"),
            // A poller takes over a pooled connection.
            (POLL, &["2 INSERT payments, 2 BEGIN, 2 SELECT jobs, 2 COMMIT"], "INSERT payments"),
            // A poll is a step when it finds the work.
            (
                POLL,
                &["1 INSERT jobs, 2 BEGIN, 2 SELECT jobs +found, 2 COMMIT"],
                "INSERT jobs, SELECT jobs, COMMIT",
            ),
            // A wait for work is never a step by being sent.
            ("1 GET a", &["1 LPUSH jobs, 2 BRPOP jobs +found, 2 BRPOP jobs"], "LPUSH jobs, BRPOP jobs"),
            // A command that pollers also send is the request's when it holds the key.
            ("1 GET a", &["1 GET a, 1 GET a +key, 1 SET b +other"], "GET a"),
            // A cache is filled once, and a slow poller comes by once.
            ("1 GET a", &["1 SELECT rates, 1 SET b", "1 SET b, 2 SELECT jobs"], "SET b"),
            // In an unknown protocol, the call after the request's own may be its COMMIT.
            ("2 # 7, 2 # 30", &["1 # 7, 1 # 90, 2 # 30, 1 # 7, 1 # 30", "1 # 7, 1 # 93, 1 # 7"], "# 93, # 7"),
            // Its messages shrink once its statements are prepared.
            ("2 # 30", &["1 # 200, 1 # 300", "1 # 50, 1 # 70"], "# 50, # 70"),
        ] {
            let names: Vec<_> = learnt(idle, samples).into_iter().map(|step| step.name).collect();
            assert_eq!(names.join(", "), expected, "{samples:?}");
        }
    }

    #[test]
    fn only_steps_that_may_outlast_a_crash_are_lasting() {
        let calls = "1 SELECT a, 1 BEGIN, 1 INSERT b, 3 POST /pay, 1 COMMIT, 1 BEGIN, 1 SELECT c, 1 COMMIT, 1 UPDATE d";
        let lasting = learnt(POLL, &[calls]).into_iter().filter(|step| step.pattern.is_lasting);
        assert_eq!(lasting.map(|step| step.name).collect::<Vec<_>>(), ["POST /pay", "COMMIT", "UPDATE d"]);
    }

    #[test]
    fn a_trap_catches_its_own_step_wherever_that_falls_in_the_traffic() {
        let steps = learnt(POLL, &["1 SET a, 1 SET a, 1 BEGIN, 1 INSERT b, 1 COMMIT"]);
        let busy = traffic(&format!(
            "1 SET a +other, 1 SET a, {POLL}, 1 SET a, 1 BEGIN, 1 INSERT b, {POLL}, 1 COMMIT"
        ));
        let caught = |step: usize, moment, messages: &[Message]| {
            let mut follower = Follower::new(background(POLL));
            let mut trap = Trap::new(steps[step].clone(), moment);
            let found =
                messages.iter().find(|message| trap.check(message, follower.see(message).as_ref()).is_some());
            found.map(|message| (message.number, message.reply.is_some()))
        };
        assert_eq!(caught(1, Moment::BeforeDependency, &busy), Some((5, false)));
        assert_eq!(caught(3, Moment::AfterDependency, &busy), Some((11, true)));
        assert_eq!(caught(3, Moment::AfterDependency, &traffic(POLL)), None);
    }

    #[test]
    fn a_step_whose_size_has_changed_is_found_by_its_position_among_the_requests_calls() {
        let steps = learnt("2 # 30", &["1 # 200, 1 # 90"]);
        let prepared = traffic("2 # 30, 1 # 50, 2 # 30, 1 # 50");
        let caught = |mut trap: Trap| {
            let mut follower = Follower::new(background("2 # 30"));
            let is_caught =
                |message: &&Message| trap.check(message, follower.see(message).as_ref()).is_some();
            prepared.iter().find(is_caught).map(|message| message.number)
        };
        assert_eq!(caught(Trap::new(steps[1].clone(), Moment::AfterDependency)), None);
        assert_eq!(caught(Trap::by_position(&steps, 1, Moment::AfterDependency, 2).unwrap()), Some(3));
        assert!(Trap::by_position(&learnt(POLL, &["1 SET a"]), 0, Moment::AfterDependency, 2).is_none());
    }
}
