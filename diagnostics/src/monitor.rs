//! Watches the memory and processor time of `annals serve`, on a thread of its own.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use annals_config::{MemorySettings, Paths, Settings};
use annals_domain::Timestamp;
use chrono::{SubsecRound, Utc};
use serde::{Deserialize, Serialize};
use sysinfo::{Pid, ProcessesToUpdate, System};
use tokio::sync::watch;
use utoipa::ToSchema;

use crate::{
    Pressure, Result,
    folder::{Folder, json},
    operations::unsaved,
    processes,
    state::{Resources, State},
};

/// Where other processes read how this one is doing.
const FILE: &str = "serving.json";
const LOOK_EVERY: Duration = Duration::from_secs(2);
const LOOKS_A_SAMPLE: u64 = 5;
/// An idle Annals writes its files once a minute.
const LOOKS_A_SAVE: u64 = 30;
/// An hour of them.
const SAMPLES_KEPT: usize = 360;

/// The process that serves the pages.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Serving {
    /// Its id.
    pub pid: u32,
    /// When it started.
    #[schema(value_type = String, format = DateTime)]
    pub started_at: Timestamp,
    /// Whether its background work is paused.
    pub pressure: Pressure,
    /// Its last hour, the oldest first.
    #[schema(value_type = Vec<Sample>)]
    pub history: VecDeque<Sample>,
}

/// Ten seconds of a process.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Sample {
    /// When they ended.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// The most resident memory that was seen.
    pub memory_bytes: u64,
    /// Of one core.
    pub cpu_percent: f32,
}

/// Watches this process. The default watches nothing, and never pauses anything.
#[derive(Clone, Default)]
pub struct Monitor(watch::Sender<Serving>);

impl Monitor {
    /// Starts watching, for as long as the process lives. `tell` hears of each pause and its end.
    pub fn start(paths: &Paths, tell: impl Fn(&str) + Send + 'static) -> Self {
        let monitor = Self::default();
        let mut watcher = Watcher {
            paths: paths.clone(),
            serving: monitor.0.clone(),
            tell: Box::new(tell),
            system: System::new(),
            limits: MemorySettings::default(),
            started: Instant::now(),
            last: (Instant::now(), 0),
            unsampled: Resources::default(),
            unsaved: Resources::default(),
            launches: 1,
            is_failing: false,
        };
        // Before any work starts, which may have to wait.
        watcher.look(0);
        std::thread::spawn(move || {
            for count in 1.. {
                std::thread::sleep(LOOK_EVERY);
                watcher.look(count);
            }
        });
        monitor
    }

    /// Whether background work is paused.
    pub fn pressure(&self) -> Pressure {
        self.0.borrow().pressure
    }

    /// Waits while background work is paused for want of memory.
    pub async fn until_roomy(&self) {
        self.until(|pressure| pressure == Pressure::Normal).await;
    }

    /// Waits while even the work that was under way has to stop.
    pub async fn until_bearable(&self) {
        self.until(|pressure| pressure < Pressure::Hard).await;
    }

    /// Waits until it has to.
    pub async fn until_critical(&self) {
        self.until(|pressure| pressure >= Pressure::Hard).await;
    }

    async fn until(&self, holds: fn(Pressure) -> bool) {
        // This cannot fail, as we hold a sender.
        let _ = self.0.subscribe().wait_for(|serving| holds(serving.pressure)).await;
    }

    pub(crate) fn serving(&self) -> Serving {
        self.0.borrow().clone()
    }
}

impl Serving {
    /// As it was last saved, by a process that may have ended since.
    pub(crate) fn saved(folder: &Folder) -> Result<Option<Self>> {
        Ok(folder.read(FILE)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }
}

struct Watcher {
    paths: Paths,
    serving: watch::Sender<Serving>,
    tell: Box<dyn Fn(&str) + Send>,
    system: System,
    /// The last that could be read.
    limits: MemorySettings,
    started: Instant,
    /// The time of the last look, and the milliseconds of processor time by then.
    last: (Instant, u64),
    unsampled: Resources,
    unsaved: Resources,
    launches: u32,
    is_failing: bool,
}

impl Watcher {
    fn look(&mut self, count: u64) {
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
        let taken = Resources {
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
        let is_sampled = count.is_multiple_of(LOOKS_A_SAMPLE);
        let sample = is_sampled.then(|| Sample::of(std::mem::take(&mut self.unsampled)));
        self.serving.send_modify(|serving| {
            (serving.pid, serving.started_at, serving.pressure) =
                (pid.as_u32(), started_at, pressure);
            serving.history.extend(sample);
            serving.history.drain(..serving.history.len().saturating_sub(SAMPLES_KEPT));
        });
        let has_news = is_sampled && !unsaved().0.is_empty();
        if pressure != was || has_news || count.is_multiple_of(LOOKS_A_SAVE) {
            let saved = self.save();
            if let (Err(error), false) = (&saved, self.is_failing) {
                (self.tell)(&format!("warning: {error}"));
            }
            self.is_failing = saved.is_err();
        }
        match pressure.reason() {
            _ if pressure == was => {}
            Some(reason) => (self.tell)(&format!(
                "warning: background work is paused, because {reason}. New history is read once it resumes."
            )),
            None => (self.tell)("Background work has resumed."),
        }
    }

    fn save(&mut self) -> Result<()> {
        let folder = Folder::open(&self.paths)?;
        State::update(&folder, |state| {
            state.take_unsaved();
            state.launches = state.launches.saturating_add(std::mem::take(&mut self.launches));
            state.unreported.resources.merge(std::mem::take(&mut self.unsaved));
        })?;
        let serving = json(&*self.serving.borrow());
        folder.write(FILE, &serving)
    }
}

impl Sample {
    fn of(Resources { seconds, cpu_seconds, peak_bytes, .. }: Resources) -> Self {
        let cpu_percent = (1000.0 * cpu_seconds / seconds.max(f64::EPSILON)).round() as f32 / 10.0;
        Self { at: Utc::now().trunc_subsecs(0), memory_bytes: peak_bytes, cpu_percent }
    }
}
