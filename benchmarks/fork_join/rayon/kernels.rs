//! The kernels of ../kernels.h in rayon, over the same C leaf code.
use rayon::{join, prelude::*};
use std::{ffi::c_void, ops::Range};

const QUEENS: usize = 12;
const MATRIX_ORDER: usize = 512;

#[repr(C)]
pub struct Node {
    left: Option<&'static Node>,
    right: Option<&'static Node>,
    value: i64,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Board {
    column: [i8; QUEENS],
    rows: i32,
}

#[repr(C)]
struct UtsNode {
    digest: [u8; 20],
    depth: i32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub enum Shape {
    Trivial,
    Leaf,
    Uneven,
    Group,
    Chain,
    Comb,
    CombAfterTrivial,
    GroupAfterTrivial,
}

/// A pointer that only the C side looks through.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Shared(*mut c_void);
unsafe impl Send for Shared {}
unsafe impl Sync for Shared {}

type RangeFn = extern "C" fn(usize, usize, Shared);

extern "C" {
    fn queen_is_safe(board: &Board, column: i32) -> bool;
    fn partition(items: *mut i32, count: usize) -> usize;
    fn multiply_row(matrices: Shared, row: usize);
    fn work(units: i64) -> i64;
    fn churn(seed: i64) -> i64;
    fn sum_range(values: Shared, lo: usize, hi: usize) -> f64;
    fn uts_root(tree: Shared) -> UtsNode;
    fn uts_child(parent: &UtsNode, index: i32) -> UtsNode;
    fn uts_child_count(tree: Shared, node: &UtsNode) -> i32;
}

fn mix(mut x: u64) -> u64 {
    x = (x ^ x >> 30).wrapping_mul(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27).wrapping_mul(0x94d049bb133111eb);
    x ^ x >> 31
}

/// rayon offers the second closure to thieves and runs the first.
fn both(forked: impl FnOnce() -> i64 + Send, called: impl FnOnce() -> i64 + Send) -> i64 {
    let (b, a) = join(called, forked);
    a + b
}

fn group(count: i64, task: impl Fn(i64) -> i64 + Sync + Send) -> i64 {
    (0..count as usize).into_par_iter().map(|i| task(i as i64)).sum()
}

#[no_mangle]
pub extern "C" fn contender_run(workers: u32, f: extern "C" fn()) {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(workers as usize);
    pool.build_scoped(|thread| thread.run(), |pool| pool.install(|| f())).unwrap();
}

#[no_mangle]
pub extern "C" fn run_fib(n: i32) -> i64 {
    if n < 2 {
        return n as i64;
    }
    both(|| run_fib(n - 1), || run_fib(n - 2))
}

#[no_mangle]
pub extern "C" fn run_tree_sum(node: &Node) -> i64 {
    match (node.left, node.right) {
        (Some(left), Some(right)) => node.value + both(|| run_tree_sum(left), || run_tree_sum(right)),
        _ => node.value,
    }
}

fn skynet(first: i64, leaves: i64) -> i64 {
    if leaves == 1 {
        return first;
    }
    group(10, |i| skynet(first + i * (leaves / 10), leaves / 10))
}

#[no_mangle]
pub extern "C" fn run_skynet(leaves: i64) -> i64 {
    skynet(0, leaves)
}

fn queens(board: Board) -> i64 {
    if board.rows as usize == QUEENS {
        return 1;
    }
    group(QUEENS as i64, |column| {
        if !unsafe { queen_is_safe(&board, column as i32) } {
            return 0;
        }
        let mut next = board;
        next.column[next.rows as usize] = column as i8;
        next.rows += 1;
        queens(next)
    })
}

#[no_mangle]
pub extern "C" fn run_queens() -> i64 {
    queens(Board::default())
}

fn quicksort(items: &mut [i32]) -> i64 {
    if items.len() < 2 {
        return items.len() as i64;
    }
    let pivot = unsafe { partition(items.as_mut_ptr(), items.len()) };
    let (low, high) = items.split_at_mut(pivot);
    1 + both(|| quicksort(low), || quicksort(&mut high[1..]))
}

#[no_mangle]
pub unsafe extern "C" fn run_quicksort(items: *mut i32, count: usize) -> i64 {
    quicksort(std::slice::from_raw_parts_mut(items, count))
}

#[no_mangle]
pub extern "C" fn run_multiply(matrices: Shared) -> i64 {
    group(MATRIX_ORDER as i64, |row| {
        unsafe { multiply_row(matrices, row as usize) };
        1
    })
}

fn uts(tree: Shared, node: UtsNode) -> i64 {
    match unsafe { uts_child_count(tree, &node) } {
        0 => 1,
        children => 1 + group(children as i64, |i| uts(tree, unsafe { uts_child(&node, i as i32) })),
    }
}

#[no_mangle]
pub extern "C" fn run_uts(tree: Shared) -> i64 {
    uts(tree, unsafe { uts_root(tree) })
}

fn binomial(id: u64, depth: i32) -> i64 {
    if depth > 13 && id % 4096 >= 2047 {
        return 1;
    }
    let child = |i| binomial(mix(id.wrapping_add(i)), depth + 1);
    1 + both(|| child(1), || child(2))
}

#[no_mangle]
pub extern "C" fn run_binomial(seed: u64) -> i64 {
    binomial(seed, 0)
}

#[no_mangle]
pub extern "C" fn run_independent(_results: Shared, count: i64) -> i64 {
    group(count, |i| unsafe { churn(i) })
}

#[no_mangle]
pub extern "C" fn run_shape(kind: Shape, n: i64) -> i64 {
    use Shape::*;
    let leaf = |units| move || run_shape(Leaf, units);
    match if n == 0 { Trivial } else { kind } {
        Trivial => 0,
        Leaf => unsafe { work(n) },
        Uneven => both(leaf(1), || both(leaf(10), leaf(10))),
        Group => (0..n as usize).into_par_iter().with_max_len(1).map(|_| leaf(1)()).sum(),
        Chain => both(|| run_shape(Chain, n - 1), leaf(1)),
        Comb => both(leaf(1), || run_shape(Comb, n - 1)),
        CombAfterTrivial => both(|| run_shape(Comb, n), || run_shape(Trivial, 0)),
        GroupAfterTrivial => group(8, |i| run_shape(if i == 7 { Group } else { Trivial }, n)),
    }
}

fn sparse(lo: u64, hi: u64, stride: u64) -> i64 {
    if hi - lo == 1 {
        let heavy = stride != 0 && (lo ^ mix(lo | (stride - 1))) & (stride - 1) == 0;
        return if heavy { unsafe { work(1) } } else { 0 };
    }
    let middle = lo + (hi - lo) / 2;
    both(|| sparse(lo, middle, stride), || sparse(middle, hi, stride))
}

#[no_mangle]
pub extern "C" fn run_sparse(leaves: u64, stride: u64) -> i64 {
    sparse(0, leaves, stride)
}

/// Splits on demand, as rayon's own ranges do.
fn ranges(count: usize) -> impl ParallelIterator<Item = Range<usize>> {
    rayon::iter::split(0..count, |range| match range.start + range.len() / 2 {
        middle if middle > range.start => (range.start..middle, Some(middle..range.end)),
        _ => (range, None),
    })
}

#[no_mangle]
pub extern "C" fn run_even_loop(count: usize, body: RangeFn, data: Shared) {
    ranges(count).for_each(|range| body(range.start, range.end, data));
}

#[no_mangle]
pub extern "C" fn run_uneven_loop(count: usize, body: RangeFn, data: Shared) {
    (0..count).into_par_iter().with_max_len(1).for_each(|i| body(i, i + 1, data));
}

#[no_mangle]
pub extern "C" fn run_sum(values: Shared, count: usize) -> f64 {
    ranges(count).map(|range| unsafe { sum_range(values, range.start, range.end) }).sum()
}
