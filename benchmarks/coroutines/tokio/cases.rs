//! The cases of cases.c and contender.h, on tokio. One worker is its current-thread runtime.
use std::future::Future;
use std::pin::Pin;
use std::process::exit;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::mpsc::{channel, Receiver, Sender};
use tokio::sync::{Mutex, Semaphore};
use tokio::task::JoinHandle;
use tokio::{spawn, time};

const SPAWN_BATCH: usize = 1000;
const RING_SIZE: usize = 500;
const CAPACITY: usize = 128;
const LOCKERS: usize = 100;
const CROWD: usize = 1_000_000;
const TIME_PER_CASE: Duration = Duration::from_millis(400);

fn expect(right: bool) {
    if !right {
        exit(3);
    }
}

async fn sum_of_parties<F>(count: usize, party: impl FnMut(usize) -> F) -> usize
where
    F: Future<Output = usize> + Send + 'static,
{
    let parties: Vec<JoinHandle<usize>> = (0..count).map(party).map(spawn).collect();
    let mut sum = 0;
    for party in parties {
        sum += party.await.unwrap();
    }
    sum
}

async fn keep_yielding(count: usize) -> usize {
    for _ in 0..count {
        tokio::task::yield_now().await;
    }
    count
}

async fn spawn_each(count: usize) -> usize {
    let mut value = 0;
    for _ in 0..count {
        value = spawn(async move { value + 1 }).await.unwrap();
    }
    value
}

async fn spawn_batches(count: usize) -> usize {
    let mut calls = 0;
    while calls < count {
        calls += sum_of_parties(SPAWN_BATCH, |_| async { 1 }).await;
    }
    calls
}

fn skynet(first: usize, leaves: usize) -> Pin<Box<dyn Future<Output = usize> + Send>> {
    Box::pin(async move {
        match leaves {
            1 => first,
            10 => sum_of_parties(10, |i| async move { first + i }).await,
            _ => sum_of_parties(10, |i| skynet(first + i * (leaves / 10), leaves / 10)).await,
        }
    })
}

async fn receive(from: &mut Receiver<usize>, deadline: Option<time::Instant>) -> usize {
    match deadline {
        Some(deadline) => time::timeout_at(deadline, from.recv()).await.unwrap(),
        None => from.recv().await,
    }
    .unwrap()
}

/// tokio has no rendezvous, so each channel holds one item.
async fn circulate(size: usize, laps: usize, deadline: Option<time::Instant>) -> usize {
    let (senders, mut receivers): (Vec<_>, Vec<_>) = (0..size).map(|_| channel(1)).unzip();
    receivers.reverse();
    sum_of_parties(size, |index| {
        let (mut from, to) = (receivers.pop().unwrap(), senders[(index + 1) % size].clone());
        async move {
            let mut token = 0;
            for _ in 0..laps {
                if index == 0 {
                    to.send(token + 1).await.unwrap();
                    token = receive(&mut from, deadline).await;
                } else {
                    to.send(receive(&mut from, deadline).await + 1).await.unwrap();
                }
            }
            token
        }
    })
    .await
}

async fn produce(to: Sender<usize>, count: usize) {
    for _ in 0..count {
        to.send(1).await.unwrap();
    }
}

/// Its channels have one consumer, so that one takes everything.
async fn buffered(count: usize, producers: usize) -> usize {
    let (to, mut from) = channel(CAPACITY);
    for _ in 0..producers {
        spawn(produce(to.clone(), count / producers));
    }
    let mut sum = 0;
    for _ in 0..count {
        sum += from.recv().await.unwrap();
    }
    sum
}

async fn select_among(count: usize) -> usize {
    let [mut a, mut b, mut c, mut d] = [(); 4].map(|_| {
        let (to, from) = channel(CAPACITY);
        spawn(produce(to, count / 4));
        from
    });
    let mut sum = 0;
    for _ in 0..count {
        sum += tokio::select! {
            Some(item) = a.recv() => item,
            Some(item) = b.recv() => item,
            Some(item) = c.recv() => item,
            Some(item) = d.recv() => item,
        };
    }
    sum
}

async fn mutex(count: usize) -> usize {
    let value = Arc::new(Mutex::new(0));
    sum_of_parties(LOCKERS, |_| {
        let value = value.clone();
        async move {
            for _ in 0..count / LOCKERS {
                *value.lock().await += 1;
            }
            0
        }
    })
    .await;
    let total = *value.lock().await;
    total
}

async fn run_kernel(case: &str, workers: usize, count: usize) -> usize {
    let far = time::Instant::now() + Duration::from_secs(3600);
    match case {
        "yield" => sum_of_parties(2 * workers, |_| keep_yielding(count / (2 * workers))).await,
        "spawn_each" | "future" => spawn_each(count).await,
        "spawn_batch" => spawn_batches(count).await,
        "ping_pong" => circulate(2, count, None).await / 2,
        "timers" => circulate(2, count, Some(far)).await / 2,
        "ring" => circulate(RING_SIZE, count / RING_SIZE, None).await,
        "one_to_one" => buffered(count, 1).await,
        "four_to_four" => buffered(count, 4).await,
        "select" => select_among(count).await,
        "mutex" => mutex(count).await,
        _ => exit(4),
    }
}

async fn time_each(case: &str, workers: usize) -> f64 {
    let (mut best, mut count, start) = (f64::INFINITY, 4000, Instant::now());
    while best.is_infinite() || start.elapsed() < TIME_PER_CASE {
        let began = Instant::now();
        expect(run_kernel(case, workers, count).await == count);
        match began.elapsed().as_secs_f64() {
            took if took < 0.02 => count *= 2,
            took => best = best.min(took / count as f64),
        }
    }
    best
}

async fn time_skynet() -> f64 {
    let (mut best, start) = (f64::INFINITY, Instant::now());
    while start.elapsed() < TIME_PER_CASE {
        let began = Instant::now();
        expect(skynet(0, CROWD).await == CROWD * (CROWD - 1) / 2);
        best = best.min(began.elapsed().as_secs_f64());
    }
    best
}

fn bytes_in_use() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let wanted = status.lines().filter(|l| l.starts_with("VmRSS:") || l.starts_with("VmPTE:"));
    wanted.map(|l| l.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0).sum()
}

async fn weigh(lets_them_start: bool) -> f64 {
    static STARTED: std::sync::atomic::AtomicUsize = std::sync::atomic::AtomicUsize::new(0);
    let order = std::sync::atomic::Ordering::Relaxed;
    let (release, before) = (Arc::new(Semaphore::new(0)), bytes_in_use());
    for _ in 0..CROWD {
        let release = release.clone();
        spawn(async move {
            STARTED.fetch_add(1, order);
            drop(release.acquire().await)
        });
    }
    while lets_them_start && STARTED.load(order) < CROWD {
        time::sleep(Duration::from_millis(10)).await;
    }
    (bytes_in_use() - before) / CROWD as f64
}

async fn lateness(duration: Duration, percentile: usize) -> f64 {
    let mut late = Vec::new();
    for _ in 0..1000 {
        let began = Instant::now();
        time::sleep(duration).await;
        late.push(began.elapsed() - duration);
    }
    late.sort();
    late[10 * percentile].as_secs_f64()
}

fn fib(n: usize) -> usize {
    if n < 2 {
        return n;
    }
    let (a, b) = rayon::join(|| fib(n - 1), || fib(n - 2));
    a + b
}

/// tokio leaves computation to rayon.
async fn busy_sleep(workers: usize) -> f64 {
    rayon::ThreadPoolBuilder::new().num_threads(workers).build_global().unwrap();
    for _ in 0..workers {
        rayon::spawn(|| loop {
            expect(fib(32) == 2178309)
        });
    }
    lateness(Duration::from_millis(1), 99).await
}

fn main() {
    let arguments: Vec<String> = std::env::args().collect();
    let workers: usize = arguments[2].parse().unwrap();
    let mut builder = match workers {
        1 => tokio::runtime::Builder::new_current_thread(),
        _ => tokio::runtime::Builder::new_multi_thread(),
    };
    let runtime = builder.worker_threads(workers).enable_time().build().unwrap();
    let measuring = runtime.spawn(async move {
        match arguments[1].as_str() {
            "skynet" => time_skynet().await,
            "parked" => weigh(true).await,
            "unstarted" => weigh(false).await,
            "sleep" => lateness(Duration::from_micros(100), 50).await,
            "busy_sleep" => busy_sleep(workers).await,
            case => time_each(case, workers).await,
        }
    });
    println!("{:.15}", runtime.block_on(measuring).unwrap());
    exit(0);
}
