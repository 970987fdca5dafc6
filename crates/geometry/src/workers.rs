//! Spreading tasks over threads, with progress and interruption.
//!
//! The threads live for one call. There is no global pool, which a forked child would lose.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use pullback_cpu::Usage;

use crate::{Device, Error, Result};

/// How often the watcher is called.
const TICK: Duration = Duration::from_millis(50);

/// What a thread asks to learn whether it should stop.
#[derive(Clone, Copy)]
enum Interruption {
    Never,
    /// The question, and when it was last asked.
    Asking(fn() -> bool, Instant),
    Asked,
}

thread_local! {
    static INTERRUPTION: Cell<Interruption> = const { Cell::new(Interruption::Never) };
}

/// Runs a job whose steps without [`Workers`], such as saving or planning, call `is_asked` on this
/// thread now and then. Once it returns true, they end with [`Error::Interrupted`].
pub fn interruptible<T>(is_asked: fn() -> bool, job: impl FnOnce() -> T) -> T {
    let outer = INTERRUPTION.replace(Interruption::Asking(is_asked, Instant::now()));
    let outcome = job();
    INTERRUPTION.set(outer);
    outcome
}

/// Fails if this thread's [`interruptible`] job has been asked to stop. It is cheap to call often.
pub fn check_interrupt() -> Result<()> {
    if let Interruption::Asking(is_asked, last) = INTERRUPTION.get()
        && last.elapsed() > TICK
    {
        let next = Interruption::Asking(is_asked, Instant::now());
        INTERRUPTION.set(if is_asked() { Interruption::Asked } else { next });
    }
    if matches!(INTERRUPTION.get(), Interruption::Asked) { Err(Error::Interrupted) } else { Ok(()) }
}

/// How far one stage of a job has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// What is being done, such as "measuring".
    pub stage: &'static str,
    /// The tasks that are finished.
    pub done: usize,
    /// All tasks of the stage.
    pub total: usize,
    /// The time since the stage began.
    pub elapsed: Duration,
}

impl Progress {
    /// The time that the stage will still take at its rate so far.
    pub fn remaining(&self) -> Option<Duration> {
        (self.done > 0).then(|| {
            self.elapsed.mul_f64(self.total.saturating_sub(self.done) as f64 / self.done as f64)
        })
    }
}

impl std::fmt::Display for Progress {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}: {}%", self.stage, 100 * self.done / self.total.max(1))?;
        match self.remaining().map(|time| time.as_secs() + 1) {
            None => Ok(()),
            Some(seconds @ ..100) => write!(out, ", about {seconds} s left"),
            Some(seconds @ ..6000) => write!(out, ", about {} min left", (seconds + 30) / 60),
            Some(seconds) => write!(out, ", about {:.1} h left", seconds as f64 / 3600.0),
        }
    }
}

type Watcher<'a> = Box<dyn FnMut(Progress) -> ControlFlow<()> + 'a>;

/// Where a job runs, on how many threads, and who watches it. No result depends on the last two.
pub struct Workers<'a> {
    threads: usize,
    watcher: Option<Watcher<'a>>,
    pub(crate) device: Option<Arc<dyn Device>>,
}

/// The tasks that are left, as one thread sees them.
pub struct Queue<'a, Task> {
    tasks: &'a Mutex<dyn Iterator<Item = Task> + Send + 'a>,
    done: &'a AtomicUsize,
    busy: bool,
    /// Set when the job is given up. Long tasks should look at it now and then.
    pub stop: &'a AtomicBool,
}

impl<Task> Iterator for Queue<'_, Task> {
    type Item = Task;

    fn next(&mut self) -> Option<Task> {
        self.done.fetch_add(self.busy.into(), Relaxed);
        let wanted = !self.stop.load(Relaxed);
        let task = wanted
            .then(|| self.tasks.lock().unwrap_or_else(PoisonError::into_inner).next())
            .flatten();
        self.busy = task.is_some();
        task
    }
}

impl Default for Workers<'_> {
    fn default() -> Self {
        Self::new(None)
    }
}

impl<'a> Workers<'a> {
    /// This many threads, or one for each core.
    pub fn new(threads: Option<usize>) -> Self {
        static CORES: LazyLock<usize> =
            LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        Self { threads: threads.unwrap_or_else(|| *CORES).max(1), watcher: None, device: None }
    }

    /// Has [`measure_with`](crate::measure_with) and [`jet`](crate::jet()) run the model on a device.
    /// The threads then feed it, and work out the geometry.
    pub fn on(self, device: Arc<dyn Device>) -> Self {
        Self { device: Some(device), ..self }
    }

    /// Calls `watcher` on the calling thread twenty times a second. `Break` ends the job with
    /// [`Error::Interrupted`].
    pub fn watched_by(self, watcher: impl FnMut(Progress) -> ControlFlow<()> + 'a) -> Self {
        Self { watcher: Some(Box::new(watcher)), ..self }
    }

    /// One thread, which stops when this thread's [`interruptible`] job is asked to.
    pub(crate) fn interruptible() -> Self {
        let stop = |_| check_interrupt().map_or(ControlFlow::Break(()), ControlFlow::Continue);
        Self::new(Some(1)).watched_by(stop)
    }

    /// Runs one step of a longer job. The watcher sees that job's progress, and not the step's.
    pub(crate) fn within<T>(
        &mut self,
        progress: Progress,
        step: impl FnOnce(&mut Workers) -> Result<T>,
    ) -> Result<T> {
        let mut workers = Workers { threads: self.threads, watcher: None, device: None };
        if let Some(watcher) = &mut self.watcher {
            if watcher(progress).is_break() {
                return Err(Error::Interrupted);
            }
            workers = workers.watched_by(move |_| watcher(progress));
        }
        step(&mut workers)
    }

    /// The most threads that a job uses.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How they use a program that they run many times, on about so many points at a time.
    pub fn usage(&self, points: usize) -> Usage {
        Usage { points, is_once: false, threads: self.threads }
    }

    /// The device that models run on, if there is one.
    pub fn device(&self) -> Option<&dyn Device> {
        self.device.as_deref()
    }

    /// Tells the watcher about a job of many short runs, and fails if it says to stop.
    pub fn report(&mut self, progress: Progress) -> Result<()> {
        let stops = self.watcher.as_mut().is_some_and(|watcher| watcher(progress).is_break());
        if stops { Err(Error::Interrupted) } else { check_interrupt() }
    }

    /// Calls `work` once on each thread, to drain a queue of the tasks. The first error ends the job.
    ///
    /// `operations` is a rough count for the whole job. It keeps short jobs from paying for threads.
    pub fn run<Task>(
        &mut self,
        stage: &'static str,
        operations: f64,
        tasks: impl ExactSizeIterator<Item = Task> + Send,
        work: impl Fn(Queue<Task>) -> Result<()> + Sync,
    ) -> Result<()> {
        let (total, tasks) = (tasks.len(), Mutex::new(tasks));
        self.on_threads(stage, operations, total, &|done, stop| {
            work(Queue { tasks: &tasks, done, busy: false, stop })
        })
    }

    /// The part of [`run`](Self::run) that is the same for all tasks, and so is compiled once.
    fn on_threads(
        &mut self,
        stage: &'static str,
        operations: f64,
        total: usize,
        work: &(dyn Fn(&AtomicUsize, &AtomicBool) -> Result<()> + Sync),
    ) -> Result<()> {
        const WORTH_A_THREAD: f64 = 1e6;
        const WORTH_WATCHING: f64 = 3e8;
        let threads = self.threads.min(total).min((operations / WORTH_A_THREAD) as usize).max(1);
        let watcher = self.watcher.as_mut().filter(|_| operations > WORTH_WATCHING);
        let (done, stop) = (AtomicUsize::new(0), AtomicBool::new(false));
        let drain = || work(&done, &stop).inspect_err(|_| stop.store(true, Relaxed));
        std::thread::scope(|scope| {
            let (sender, outcomes) = mpsc::channel();
            // The calling thread works too, unless it has to watch.
            for _ in usize::from(watcher.is_none())..threads {
                let (sender, drain) = (sender.clone(), &drain);
                std::thread::Builder::new()
                    .spawn_scoped(scope, move || sender.send(drain()))
                    .map_err(|cause| {
                        stop.store(true, Relaxed);
                        Error::TooLarge {
                            message: format!("cannot start a thread: {cause}"),
                            help: "use fewer threads".into(),
                        }
                    })?;
            }
            drop(sender);
            let Some(watcher) = watcher else {
                return drain().and(outcomes.iter().collect());
            };
            let started = Instant::now();
            loop {
                match outcomes.recv_timeout(TICK) {
                    Ok(outcome) => outcome?,
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        if watcher(Progress {
                            stage,
                            done: done.load(Relaxed),
                            total,
                            elapsed: started.elapsed(),
                        })
                        .is_break()
                        {
                            stop.store(true, Relaxed);
                            return Err(Error::Interrupted);
                        }
                    }
                }
            }
        })
    }
}
