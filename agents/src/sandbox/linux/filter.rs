//! Which system calls are refused, and which go to the broker.

use std::{env, io};

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen,
    SeccompCmpOp::{self, Eq, MaskedEq, Ne},
    SeccompCondition, SeccompFilter, SeccompRule, sock_filter,
};

use super::{files, kernel::Listener, signals};

/// A system call and the cases in which it matches. With no cases it always matches.
type Match = (i64, Vec<Case>);
/// Conditions that must all hold, each an argument's index, a comparison and a value.
type Case = Vec<(u8, SeccompCmpOp, i32)>;

/// Stands for a notification, which seccompiler has no action for.
const NOTIFY: SeccompAction = SeccompAction::Trace(0);
const F_SETOWN_EX: i32 = 15;
const FIOSETOWN: i32 = 0x8901;
const SIOCSPGRP: i32 = 0x8902;
const SOCKET_TYPE_MASK: u64 = 0xf;
const X32_CALLS: u32 = 0x4000_0000;

/// Calls that go to the broker only when they must, since each takes time.
#[derive(Clone, Copy, Default)]
pub(super) struct OptionalCalls {
    pub signals: bool,
    /// The calls that ask whether a file exists.
    pub existence: bool,
}

/// Installs the filters on this thread and everything that it starts.
pub(super) fn install(extras: OptionalCalls) -> io::Result<Listener> {
    let failing = |errno: i32| SeccompAction::Errno(errno.cast_unsigned());
    // The broker cannot read an undumpable process, so that request reports success and does
    // nothing.
    let undumpable = vec![vec![(0, Eq, libc::PR_SET_DUMPABLE), (1, Eq, 0)]];
    for program in [
        compile(refused(extras.signals), failing(libc::EPERM)),
        compile(unsupported_sockets(), failing(libc::EPROTONOSUPPORT)),
        compile(vec![(libc::SYS_prctl, undumpable)], failing(0)),
        compile(missing(extras.signals), failing(libc::ENOSYS)).map(without_x32),
    ] {
        seccompiler::apply_filter(&program.map_err(io::Error::other)?).map_err(io::Error::other)?;
    }
    let mut program = compile(brokered(extras), NOTIFY).map_err(io::Error::other)?;
    let returns = (libc::BPF_RET | libc::BPF_K) as u16;
    for step in program.iter_mut().filter(|it| it.code == returns && it.k == u32::from(NOTIFY)) {
        step.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Listener::install(&program)
}

fn brokered(extras: OptionalCalls) -> Vec<Match> {
    let writing = |place| {
        let flags = [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT, libc::O_TRUNC];
        Vec::from_iter(flags.map(|flag| vec![(place, MaskedEq(flag as u64), flag)]))
    };
    let mut calls =
        always(&[libc::SYS_connect, libc::SYS_listen, libc::SYS_sendmsg, libc::SYS_sendmmsg]);
    // With an address of no length, it goes where the socket is connected.
    calls.push((libc::SYS_sendto, vec![vec![(5, Ne, 0)]]));
    calls.push((libc::SYS_openat, writing(2)));
    calls.extend(always(&files::CALLS));
    calls.extend(always(&files::OLD_CALLS));
    #[cfg(target_arch = "x86_64")]
    calls.push((libc::SYS_open, writing(1)));
    if extras.existence {
        calls.push((libc::SYS_faccessat, vec![vec![(2, Eq, libc::F_OK)]]));
        #[cfg(target_arch = "x86_64")]
        calls.push((libc::SYS_access, vec![vec![(1, Eq, libc::F_OK)]]));
    }
    if extras.signals {
        calls.extend(signals::CALLS.map(|call| match call {
            libc::SYS_fcntl => (call, vec![vec![(1, Eq, libc::F_SETOWN)]]),
            _ => (call, Vec::new()),
        }));
    }
    calls
}

fn refused(checks_signals: bool) -> Vec<Match> {
    // The kernel's keyrings hold credentials.
    let mut calls = always(&[libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key]);
    // These route a packet by way of another machine, whatever its destination.
    let routes = [
        (libc::IPPROTO_IP, libc::IP_OPTIONS),
        (libc::IPPROTO_IPV6, libc::IPV6_RTHDR),
        (libc::IPPROTO_IPV6, libc::IPV6_2292PKTOPTIONS),
    ];
    let routes = routes.map(|(level, name)| vec![(1, Eq, level), (2, Eq, name)]);
    calls.push((libc::SYS_setsockopt, routes.into()));
    // The broker relies on a process with one thread having its descriptors to itself.
    let sharing = MaskedEq((libc::CLONE_FILES | libc::CLONE_THREAD) as u64);
    calls.push((libc::SYS_clone, vec![vec![(0, sharing, libc::CLONE_FILES)]]));
    if checks_signals {
        // These name the receiver of a signal in memory, where it could change once checked.
        calls.push((libc::SYS_fcntl, vec![vec![(1, Eq, F_SETOWN_EX)]]));
        calls.push((libc::SYS_ioctl, vec![vec![(1, Eq, FIOSETOWN)], vec![(1, Eq, SIOCSPGRP)]]));
    }
    calls
}

/// Any other kind can connect or send by calls that the broker does not see.
fn unsupported_sockets() -> Vec<Match> {
    let families = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
    let mut cases = vec![Vec::from(families.map(|family| (0, Ne, family)))];
    for family in [libc::AF_INET, libc::AF_INET6] {
        let known =
            [0, libc::IPPROTO_TCP, libc::IPPROTO_UDP, libc::IPPROTO_ICMP, libc::IPPROTO_ICMPV6];
        cases.push(known.map(|it| (2, Ne, it)).into_iter().chain([(0, Eq, family)]).collect());
        let kinds = libc::SOCK_RAW..=SOCKET_TYPE_MASK as i32;
        cases
            .extend(kinds.map(|kind| vec![(0, Eq, family), (1, MaskedEq(SOCKET_TYPE_MASK), kind)]));
    }
    vec![(libc::SYS_socket, cases)]
}

/// A filter cannot see what these do. Programs fall back on older calls, as on an older kernel.
fn missing(checks_signals: bool) -> Vec<Match> {
    let mut calls = always(&[libc::SYS_io_uring_setup, libc::SYS_clone3, libc::SYS_openat2]);
    calls.extend(checks_signals.then(|| (libc::SYS_pidfd_send_signal, Vec::new())));
    calls
}

/// The x32 interface has every call again, under another number.
fn without_x32(program: BpfProgram) -> BpfProgram {
    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let check = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, X32_CALLS, 1),
        step(
            libc::BPF_RET | libc::BPF_K,
            libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned(),
            0,
        ),
    ];
    check.into_iter().chain(program).collect()
}

fn always(calls: &[i64]) -> Vec<Match> {
    calls.iter().map(|call| (*call, Vec::new())).collect()
}

fn compile(calls: Vec<Match>, action: SeccompAction) -> Result<BpfProgram, BackendError> {
    let test = |(place, comparison, value): (u8, SeccompCmpOp, i32)| {
        SeccompCondition::new(
            place,
            SeccompCmpArgLen::Dword,
            comparison,
            value.cast_unsigned().into(),
        )
    };
    let rule = |case: Case| SeccompRule::new(case.into_iter().map(test).collect::<Result<_, _>>()?);
    let rules = calls.into_iter().map(|(call, cases)| {
        Ok((call, cases.into_iter().map(rule).collect::<Result<_, BackendError>>()?))
    });
    let rules = rules.collect::<Result<_, BackendError>>()?;
    SeccompFilter::new(rules, SeccompAction::Allow, action, env::consts::ARCH.try_into()?)?
        .try_into()
}
