//! Reads an image's type and size from its first bytes.

pub(super) struct Header {
    pub(super) media_type: &'static str,
    pub(super) width: u32,
    pub(super) height: u32,
}

/// `None` unless `bytes` start a PNG, JPEG, GIF or WebP image that has pixels.
pub(super) fn header(bytes: &[u8]) -> Option<Header> {
    let (media_type, (width, height)) = if bytes.starts_with(b"\x89PNG\r\n\x1a\n") {
        ("image/png", png_size(bytes)?)
    } else if bytes.starts_with(b"\xff\xd8") {
        ("image/jpeg", jpeg_size(bytes)?)
    } else if bytes.starts_with(b"GIF87a") || bytes.starts_with(b"GIF89a") {
        ("image/gif", gif_size(bytes)?)
    } else if bytes.starts_with(b"RIFF") && bytes.get(8..12)? == b"WEBP" {
        ("image/webp", webp_size(bytes)?)
    } else {
        return None;
    };
    (width > 0 && height > 0).then_some(Header {
        media_type,
        width,
        height,
    })
}

fn png_size(bytes: &[u8]) -> Option<(u32, u32)> {
    if bytes.get(12..16)? != b"IHDR" {
        return None;
    }
    Some((big_endian(bytes, 16, 4)?, big_endian(bytes, 20, 4)?))
}

fn gif_size(bytes: &[u8]) -> Option<(u32, u32)> {
    Some((little_endian(bytes, 6, 2)?, little_endian(bytes, 8, 2)?))
}

/// Walks the segments up to the frame's header. A thumbnail has one too, but inside a segment.
fn jpeg_size(bytes: &[u8]) -> Option<(u32, u32)> {
    let mut at = 2;
    loop {
        match *bytes.get(at..at + 2)? {
            // Padding before a marker.
            [0xff, 0xff] => at += 1,
            // The markers between these start tables, not frames.
            [0xff, 0xc0..=0xc3 | 0xc5..=0xc7 | 0xc9..=0xcb | 0xcd..=0xcf] => {
                let height = big_endian(bytes, at + 5, 2)?;
                let width = big_endian(bytes, at + 7, 2)?;
                return Some((width, height));
            }
            [0xff, _] => at += 2 + big_endian(bytes, at + 2, 2)? as usize,
            _ => return None,
        }
    }
}

/// The first chunk is that of a lossy, a lossless or an extended image.
fn webp_size(bytes: &[u8]) -> Option<(u32, u32)> {
    const FOURTEEN_BITS: u32 = 0x3fff;
    match bytes.get(12..16)? {
        b"VP8 " => {
            let width = little_endian(bytes, 26, 2)? & FOURTEEN_BITS;
            let height = little_endian(bytes, 28, 2)? & FOURTEEN_BITS;
            Some((width, height))
        }
        b"VP8L" => {
            let bits = little_endian(bytes, 21, 4)?;
            let width = (bits & FOURTEEN_BITS) + 1;
            let height = ((bits >> 14) & FOURTEEN_BITS) + 1;
            Some((width, height))
        }
        b"VP8X" => {
            let width = little_endian(bytes, 24, 3)? + 1;
            let height = little_endian(bytes, 27, 3)? + 1;
            Some((width, height))
        }
        _ => None,
    }
}

fn big_endian(bytes: &[u8], at: usize, length: usize) -> Option<u32> {
    Some(number(bytes.get(at..at + length)?.iter()))
}

fn little_endian(bytes: &[u8], at: usize, length: usize) -> Option<u32> {
    Some(number(bytes.get(at..at + length)?.iter().rev()))
}

fn number<'a>(highest_first: impl Iterator<Item = &'a u8>) -> u32 {
    highest_first.fold(0, |number, &byte| (number << 8) | u32::from(byte))
}
