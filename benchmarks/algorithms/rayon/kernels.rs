//! The kernels of contender.h that rayon has something for.
use rayon::prelude::*;
use std::slice::{from_raw_parts, from_raw_parts_mut};

extern "C" {
    fn grind(value: u64, rounds: i32) -> u64;
    fn compare_numbers(a: &u64, b: &u64) -> i32;
}

fn work_on(value: u64, rounds: i32) -> u64 {
    if rounds == 0 { value } else { unsafe { grind(value, rounds) } }
}

#[no_mangle]
pub extern "C" fn contender_run(workers: u32, run: extern "C" fn()) {
    rayon::ThreadPoolBuilder::new().num_threads(workers as usize).build().unwrap().install(|| run());
}

#[no_mangle]
pub unsafe extern "C" fn run_sort_by_key(items: *mut u64, count: usize) {
    from_raw_parts_mut(items, count).par_sort_unstable();
}

#[no_mangle]
pub unsafe extern "C" fn run_sort_by_comparator(items: *mut u64, count: usize) {
    from_raw_parts_mut(items, count).par_sort_unstable_by(|a, b| compare_numbers(a, b).cmp(&0));
}

#[no_mangle]
pub unsafe extern "C" fn run_map(out: *mut u64, input: *const u64, count: usize, rounds: i32) {
    let pairs = from_raw_parts_mut(out, count).par_iter_mut().zip(from_raw_parts(input, count));
    pairs.enumerate().for_each(|(i, (to, from))| *to = work_on(*from, rounds).wrapping_add(i as u64));
}

#[no_mangle]
pub unsafe extern "C" fn run_sum(input: *const u64, count: usize) -> u64 {
    from_raw_parts(input, count).par_iter().copied().reduce(|| 0, u64::wrapping_add)
}

#[no_mangle]
pub unsafe extern "C" fn run_find(input: *const u64, count: usize, sought: u64, rounds: i32) -> usize {
    let items = from_raw_parts(input, count).par_iter();
    items.position_first(|x| work_on(*x, rounds) == sought).unwrap_or(count)
}

/// Collects a vector for each piece, as `collect` does, and joins them in the caller's array.
#[no_mangle]
pub unsafe extern "C" fn run_filter(out: *mut u64, input: *const u64, count: usize, rounds: i32) -> usize {
    let wanted = from_raw_parts(input, count).par_iter().filter(|x| work_on(**x, rounds) & 1024 != 0);
    let pieces: Vec<Vec<u64>> = wanted.fold(Vec::new, |mut piece, x| { piece.push(*x); piece }).collect();
    pieces.iter().fold(0, |kept, piece| {
        out.add(kept).copy_from_nonoverlapping(piece.as_ptr(), piece.len());
        kept + piece.len()
    })
}

#[no_mangle]
pub unsafe extern "C" fn run_transpose(out: *mut u64, input: *const u64, side: usize, rounds: i32) {
    let input = from_raw_parts(input, side * side);
    from_raw_parts_mut(out, side * side).par_chunks_mut(side).enumerate().for_each(|(column, line)| {
        for (row, cell) in line.iter_mut().enumerate() {
            *cell = work_on(*input.get_unchecked(row * side + column), rounds);
        }
    });
}
