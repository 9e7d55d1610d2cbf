//! Catches a panic.

#[inline(never)]
fn fail(number: usize) -> usize {
    if number > 0 {
        panic!("on purpose");
    }
    number
}

#[inline(never)]
fn report(failed: bool) {
    println!("{failed}");
}

fn main() {
    report(std::panic::catch_unwind(|| fail(std::env::args().count())).is_err());
}
