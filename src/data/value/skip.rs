//! Finds the end of a JSON list or map without reading it, 64 bytes at a time.

use wide::u8x16;

/// The length of the list or map that `text` starts with. Only brackets and quotes are checked.
pub fn length_of_collection(text: &[u8]) -> Option<usize> {
    // Carried from block to block: all ones inside a string, and one if the first byte is escaped.
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, 0_u64, 0_u64);
    for (count, part) in text.chunks(64).enumerate() {
        let mut padded = [0; 64];
        let block = part.first_chunk().unwrap_or_else(|| {
            padded[..part.len()].copy_from_slice(part);
            &padded
        });
        let mut escaped = std::mem::take(&mut is_escaped);
        let mut backslashes = places(block, 0, b'\\') & !escaped;
        while backslashes != 0 {
            let first = backslashes & backslashes.wrapping_neg();
            (escaped, is_escaped) = (escaped | first << 1, first >> 63);
            backslashes &= !(first | escaped);
        }
        // Each bit becomes the parity of the quotes up to it.
        let quotes = places(block, 0, b'"') & !escaped;
        let quoted = [1, 2, 4, 8, 16, 32].into_iter().fold(quotes, |bits, shift| bits ^ bits << shift) ^ in_string;
        in_string = (quoted >> 63).wrapping_neg();
        // A square bracket differs from a curly one in this bit.
        let opening = places(block, 0x20, b'{');
        let mut brackets = (opening | places(block, 0x20, b'}')) & !quoted;
        while brackets != 0 {
            let at = brackets.trailing_zeros() as usize;
            depth = (depth + 2 * (opening >> at & 1) as usize).checked_sub(1)?;
            if depth == 0 {
                return Some(64 * count + at + 1);
            }
            brackets &= brackets - 1;
        }
    }
    None
}

/// A bit for each byte that, with the bits of `with` set, is `wanted`.
#[inline(always)]
fn places(block: &[u8; 64], with: u8, wanted: u8) -> u64 {
    let found =
        |part: &[u8; 16]| (u8x16::from_array(*part) | u8x16::splat(with)).simd_eq(u8x16::splat(wanted)).to_bitmask();
    block.as_chunks().0.iter().rev().fold(0, |bits, part| bits << 16 | u64::from(found(part)))
}
