//! Identity and account numbers in each country's format, with valid check digits. Each is made from a serial number.

/// The alphabet of a CURP's check digit, in which a character's value is its position.
const CURP_ALPHABET: &str = "0123456789ABCDEFGHIJKLMNÑOPQRSTUVWXYZ";

/// Bank 002 and the branch area of Mexico City. The remittances suite sends the same codes beside the CLABE.
const CLABE_PREFIX: &str = "002180";

/// Without vowels, so that chance spells no word that a screening list might hold.
pub fn consonants(serial: u64, length: u32) -> String {
    const ALPHABET: &[u8; 20] = b"bcdfghjklmnpqrstvwxz";
    (0..length).map(|place| char::from(ALPHABET[(serial / 20_u64.pow(place) % 20) as usize])).collect()
}

/// Brazil's taxpayer number.
pub fn cpf(serial: u64) -> String {
    let base = 100_000_000 + serial % 900_000_000;
    // Nine equal digits pass the arithmetic but are never valid.
    let mut number = (base - u64::from(base.is_multiple_of(111_111_111))).to_string();
    for _ in 0..2 {
        let sum: u32 = digits(&number).rev().zip(2..).map(|(digit, weight)| digit * weight).sum();
        number += &(sum * 10 % 11 % 10).to_string();
    }
    number
}

/// Mexico's personal id, for someone born in Mexico City before 2000. Its letters are not those of the person's name.
pub fn curp(serial: u64, birth_date: &str, is_woman: bool) -> String {
    let letters = consonants(serial, 6).to_uppercase();
    let (initial, name, inner) = (&letters[..1], &letters[1..3], &letters[3..]);
    let date = birth_date[2..].replace('-', "");
    let sex = if is_woman { 'M' } else { 'H' };
    with_curp_digit(&format!("{initial}E{name}{date}{sex}DF{inner}0"))
}

fn with_curp_digit(start: &str) -> String {
    let values = start.chars().filter_map(|letter| CURP_ALPHABET.chars().position(|it| it == letter));
    let sum: usize = values.zip((2..=18).rev()).map(|(value, weight)| value * weight).sum();
    format!("{start}{}", (10 - sum % 10) % 10)
}

/// Mexico's account number.
pub fn clabe(serial: u64) -> String {
    with_clabe_digit(&format!("{CLABE_PREFIX}{:011}", serial % 100_000_000_000))
}

fn with_clabe_digit(start: &str) -> String {
    let sum: u32 =
        digits(start).zip([3, 7, 1].into_iter().cycle()).map(|(digit, weight)| digit * weight).sum();
    format!("{start}{}", (10 - sum % 10) % 10)
}

/// Colombia's citizen card, which has no check digit.
pub fn cedula(serial: u64) -> String {
    (1_000_000_000 + serial % 100_000_000).to_string()
}

fn digits(number: &str) -> impl DoubleEndedIterator<Item = u32> {
    number.chars().filter_map(|digit| digit.to_digit(10))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn check_digits_match_published_examples() {
        assert_eq!(cpf(11_444_777), "11144477735");
        assert_eq!(with_curp_digit("HEGG560427MVZRRL0"), "HEGG560427MVZRRL04");
        assert_eq!(with_clabe_digit("03218000011835971"), "032180000118359719");
    }
}
