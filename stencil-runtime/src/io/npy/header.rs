//! What stands before the numbers in a .npy file.

use super::number::Number;
use crate::io::invalid;
use std::io::{self, Read};

const MAGIC: &[u8] = b"\x93NUMPY";

/// The numbers start on a multiple of this many bytes.
const ALIGNMENT: usize = 64;

/// An array of plain numbers needs a small part of this.
const LONGEST_TEXT: usize = 1 << 16;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Header {
    pub number: Number,
    pub is_fortran_order: bool,
    /// The parts of complex numbers are one more axis, which is the fastest in either order.
    pub shape: Vec<usize>,
}

impl Header {
    /// Reads format 1, 2 or 3, and leaves `file` at the first number.
    pub fn read(mut file: impl Read) -> io::Result<Header> {
        let mut take = |count: usize| {
            let mut bytes = Vec::new();
            file.by_ref().take(count as u64).read_to_end(&mut bytes).map(|_| bytes)
        };
        match take(MAGIC.len())? {
            start if start == MAGIC => {}
            start if start.starts_with(b"PK") => {
                return Err(invalid("it is a zip archive, such as .npz; save the array with `numpy.save`"));
            }
            _ => return Err(invalid("it is no .npy file, since it does not begin as one")),
        }
        let mut take = |count: usize| match take(count)? {
            bytes if bytes.len() == count => Ok(bytes),
            _ => Err(invalid("it is truncated inside its header")),
        };
        let version = take(2)?;
        let length = match version[0] {
            1 => take(2)?,
            2 | 3 => take(4)?,
            major => return Err(invalid(format!("its format is {major}.{}, and only 1 to 3 are known", version[1]))),
        };
        match length.iter().rfold(0, |length, &byte| length << 8 | usize::from(byte)) {
            length @ ..=LONGEST_TEXT => Header::parse(&String::from_utf8_lossy(&take(length)?)),
            length => Err(invalid(format!("its header claims to be {length} bytes long"))),
        }
    }

    /// `text` is a Python dictionary: `{'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), }`.
    fn parse(text: &str) -> io::Result<Header> {
        let text = text.replace(char::is_whitespace, "").replace('"', "'");
        let damaged = |key: &str| invalid(format!("its header is damaged: it has no valid `{key}`"));
        let after = |key: &str| text.split_once(&format!("'{key}':")).map_or("", |(_, rest)| rest);
        let between = |key, open, close| Some(after(key).strip_prefix(open)?.split_once(close)?.0);
        if after("descr").starts_with('[') {
            return Err(invalid("it holds records with named fields; save one field, as in `array['name']`"));
        }
        let number = Number::parse(between("descr", '\'', '\'').ok_or_else(|| damaged("descr"))?)?;
        let is_fortran_order = match after("fortran_order").split([',', '}']).next() {
            Some("True") => true,
            Some("False") => false,
            _ => return Err(damaged("fortran_order")),
        };
        let lengths = between("shape", '(', ')').ok_or_else(|| damaged("shape"))?.split_terminator(',');
        // Python 2 wrote long integers with a suffix.
        let shape = lengths.map(|length| length.trim_end_matches('L').parse().map_err(|_| damaged("shape")));
        let shape = shape.chain(number.is_complex.then_some(Ok(2)));
        Ok(Header { number, is_fortran_order, shape: shape.collect::<io::Result<_>>()? })
    }

    /// A shape or an index as NumPy has it.
    pub fn shown<'a, A>(&self, axes: &'a [A]) -> &'a [A] {
        &axes[..axes.len() - usize::from(self.number.is_complex)]
    }

    /// In format 1, which every reader knows.
    pub fn to_bytes(&self) -> Vec<u8> {
        let lengths: Vec<String> = self.shown(&self.shape).iter().map(usize::to_string).collect();
        let shape = lengths.join(", ") + if lengths.len() == 1 { "," } else { "" };
        let order = if self.is_fortran_order { "True" } else { "False" };
        let text = format!("{{'descr': '{}', 'fortran_order': {order}, 'shape': ({shape}), }}", self.number.descr());
        let before = MAGIC.len() + 4;
        let width = (before + text.len() + 1).next_multiple_of(ALIGNMENT) - before - 1;
        [MAGIC, &[1, 0], &(width as u16 + 1).to_le_bytes(), format!("{text:width$}\n").as_bytes()].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_writers_spellings_mean_the_same() {
        let numpys = Header::parse("{'descr': '<f8', 'fortran_order': True, 'shape': (3, 4), }   \n").unwrap();
        assert_eq!((numpys.is_fortran_order, &numpys.shape[..]), (true, &[3, 4][..]));
        for text in [
            r#"{"shape":(3,4,),"descr":"<f8","fortran_order":True}"#,
            "{'descr' : '<f8', 'fortran_order' : True, 'shape' : (3L, 4L)}",
        ] {
            assert_eq!(Header::parse(text).unwrap(), numpys, "{text}");
        }
    }
}
