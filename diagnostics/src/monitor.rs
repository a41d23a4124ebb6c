//! Watches the memory and processor time of `annals serve`, on a thread of its own.

use std::time::{Duration, Instant};

use annals_config::{MemorySettings, Paths, Settings};
use sysinfo::{Pid, ProcessesToUpdate, System};
use tokio::sync::watch;

use crate::{
    Pressure, Result,
    folder::{LockedFolder, json},
    operations::unsaved,
    processes,
    serving::{FILE, Sample, ServeProcess},
    state::{ResourceTotals, SavedState},
};

const CHECK_EVERY: Duration = Duration::from_secs(2);
const CHECKS_PER_SAMPLE: u64 = 5;
/// An idle Annals writes its files once a minute.
const CHECKS_PER_SAVE: u64 = 30;
/// One hour of samples.
const SAMPLES_KEPT: usize = 360;

/// Watches this process. The default watches nothing, and never pauses anything.
#[derive(Clone, Default)]
pub struct Monitor(watch::Sender<ServeProcess>);

impl Monitor {
    /// Starts monitoring for the life of the process. `notify` gets a message when work pauses or
    /// resumes.
    pub fn start(paths: &Paths, notify: impl Fn(&str) + Send + 'static) -> Self {
        let monitor = Self::default();
        let mut sampler = Sampler {
            paths: paths.clone(),
            serving: monitor.0.clone(),
            notify: Box::new(notify),
            system: System::new(),
            limits: MemorySettings::default(),
            started: Instant::now(),
            last: (Instant::now(), 0),
            unsampled: ResourceTotals::default(),
            unsaved: ResourceTotals::default(),
            launches: 1,
            is_failing: false,
        };
        // Measure before any work starts, since it may have to wait.
        sampler.measure(0);
        std::thread::spawn(move || {
            for count in 1.. {
                std::thread::sleep(CHECK_EVERY);
                sampler.measure(count);
            }
        });
        monitor
    }

    /// Whether background work is paused.
    pub fn pressure(&self) -> Pressure {
        self.0.borrow().pressure
    }

    /// Waits until memory use is below the soft limit, so that new background work may start.
    pub async fn wait_below_soft_limit(&self) {
        self.until(|pressure| pressure == Pressure::Normal).await;
    }

    /// Waits until memory use is below the hard limit, so that interrupted work may continue.
    pub async fn wait_below_hard_limit(&self) {
        self.until(|pressure| pressure < Pressure::Hard).await;
    }

    /// Waits until memory use is above the hard limit, when running work must stop.
    pub async fn wait_above_hard_limit(&self) {
        self.until(|pressure| pressure >= Pressure::Hard).await;
    }

    async fn until(&self, holds: fn(Pressure) -> bool) {
        // This cannot fail, as we hold a sender.
        let _ = self.0.subscribe().wait_for(|serving| holds(serving.pressure)).await;
    }

    pub(crate) fn serving(&self) -> ServeProcess {
        self.0.borrow().clone()
    }
}

struct Sampler {
    paths: Paths,
    serving: watch::Sender<ServeProcess>,
    notify: Box<dyn Fn(&str) + Send>,
    system: System,
    /// The limits from the last time that the settings could be read.
    limits: MemorySettings,
    started: Instant,
    /// When the last measurement was taken, and the total processor time at that point in
    /// milliseconds.
    last: (Instant, u64),
    unsampled: ResourceTotals,
    unsaved: ResourceTotals,
    launches: u32,
    is_failing: bool,
}

impl Sampler {
    fn measure(&mut self, count: u64) {
        let pid = Pid::from_u32(std::process::id());
        self.system.refresh_memory();
        self.system.refresh_processes_specifics(
            ProcessesToUpdate::Some(&[pid]),
            false,
            processes::details(),
        );
        let Some(process) = self.system.process(pid) else { return };
        let (bytes, cpu_millis) = (process.memory(), process.accumulated_cpu_time());
        let started_at = processes::started_at(process);
        self.limits = Settings::load(&self.paths).map_or(self.limits, |settings| settings.memory);

        let (then, cpu_then) = std::mem::replace(&mut self.last, (Instant::now(), cpu_millis));
        let seconds = then.elapsed().as_secs_f64();
        let cpu_millis = if count == 0 { 0 } else { cpu_millis.saturating_sub(cpu_then) };
        let taken = ResourceTotals {
            seconds,
            cpu_seconds: cpu_millis as f64 / 1000.0,
            byte_seconds: bytes as f64 * seconds,
            peak_bytes: bytes,
            uptime_seconds: self.started.elapsed().as_secs_f64(),
        };
        self.unsampled.merge(taken);
        self.unsaved.merge(taken);

        let was = self.serving.borrow().pressure;
        let pressure = was.next(self.limits, bytes, processes::memory(&self.system).1);
        let is_sampled = count.is_multiple_of(CHECKS_PER_SAMPLE);
        let sample = is_sampled.then(|| Sample::of(std::mem::take(&mut self.unsampled)));
        self.serving.send_modify(|serving| {
            (serving.pid, serving.started_at, serving.pressure) =
                (pid.as_u32(), started_at, pressure);
            serving.history.extend(sample);
            serving.history.drain(..serving.history.len().saturating_sub(SAMPLES_KEPT));
        });
        let has_news = is_sampled && !unsaved().0.is_empty();
        if pressure != was || has_news || count.is_multiple_of(CHECKS_PER_SAVE) {
            let saved = self.save();
            if let (Err(error), false) = (&saved, self.is_failing) {
                (self.notify)(&format!("warning: {error}"));
            }
            self.is_failing = saved.is_err();
        }
        match pressure.reason() {
            _ if pressure == was => {}
            Some(reason) => (self.notify)(&format!(
                "warning: background work is paused, because {reason}. New history is read once it resumes."
            )),
            None => (self.notify)("Background work has resumed."),
        }
    }

    fn save(&mut self) -> Result<()> {
        let folder = LockedFolder::open(&self.paths)?;
        SavedState::update(&folder, |state| {
            state.take_unsaved();
            state.launches = state.launches.saturating_add(std::mem::take(&mut self.launches));
            state.unreported.resources.merge(std::mem::take(&mut self.unsaved));
        })?;
        let serving = json(&*self.serving.borrow());
        folder.write(FILE, &serving)
    }
}
