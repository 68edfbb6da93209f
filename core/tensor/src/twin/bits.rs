//! The twins of the integer methods that count bits, take roots or guard against overflow.

use quadrille_language::__private::{
    Bool, Int, Integer, Maybe, Real, cast, eq, gt, int, le, ne, require,
};

use super::Select;

pub trait IntegerMethods<T: Integer>: Sized {
    fn count_ones(self) -> Int<u32>;
    fn count_zeros(self) -> Int<u32>;
    fn leading_zeros(self) -> Int<u32>;
    fn trailing_zeros(self) -> Int<u32>;
    fn leading_ones(self) -> Int<u32>;
    fn trailing_ones(self) -> Int<u32>;
    fn rotate_left(self, count: Int<u32>) -> Self;
    fn rotate_right(self, count: Int<u32>) -> Self;
    fn is_power_of_two(self) -> Bool;
    fn next_power_of_two(self) -> Self;
    fn next_multiple_of(self, divisor: Self) -> Self;
    fn ilog2(self) -> Int<u32>;
    fn isqrt(self) -> Self;
    fn checked_neg(self) -> Maybe<Self>;
    fn checked_mul(self, other: Self) -> Maybe<Self>;
    fn saturating_mul(self, other: Self) -> Self;
    fn checked_div(self, divisor: Self) -> Maybe<Self>;
    fn checked_rem(self, divisor: Self) -> Maybe<Self>;
    fn wrapping_add_signed(self, other: Int<T::Signed>) -> Self;
    fn checked_add_signed(self, other: Int<T::Signed>) -> Maybe<Self>;
    fn saturating_add_signed(self, other: Int<T::Signed>) -> Self;
}

impl<T: Integer> IntegerMethods<T> for Int<T> {
    /// Sums the bits in pairs, in fours and in bytes, and then the bytes.
    fn count_ones(self) -> Int<u32> {
        let every = |byte: u8| int(u64::from_ne_bytes([byte; 8]));
        let bits = self.bits();
        let pairs = bits - ((bits >> int(1)) & every(0x55));
        let fours = (pairs & every(0x33)) + ((pairs >> int(2)) & every(0x33));
        let bytes = (fours + (fours >> int(4))) & every(0x0f);
        cast((bytes * every(1)) >> int(56))
    }

    fn count_zeros(self) -> Int<u32> {
        (!self).count_ones()
    }

    fn leading_zeros(self) -> Int<u32> {
        self.filled_down().count_zeros()
    }

    fn trailing_zeros(self) -> Int<u32> {
        (!self & (self - Self::constant(1))).count_ones()
    }

    fn leading_ones(self) -> Int<u32> {
        (!self).leading_zeros()
    }

    fn trailing_ones(self) -> Int<u32> {
        (!self).trailing_zeros()
    }

    fn rotate_left(self, count: Int<u32>) -> Self {
        let bits = cast::<Int<T::Unsigned>, _>(self);
        cast((bits << count) | (bits >> -count))
    }

    fn rotate_right(self, count: Int<u32>) -> Self {
        self.rotate_left(-count)
    }

    fn is_power_of_two(self) -> Bool {
        self.is_positive() & eq(self & (self - Self::constant(1)), Self::constant(0))
    }

    fn next_power_of_two(self) -> Self {
        let one = Self::constant(1);
        self.saturating_sub(one).filled_down() + one
    }

    fn next_multiple_of(self, divisor: Self) -> Self {
        self + (divisor - self % divisor) % divisor
    }

    fn ilog2(self) -> Int<u32> {
        require(self.is_positive(), "argument of integer logarithm must be positive");
        Self::width() - int(1) - self.leading_zeros()
    }

    /// The root of the nearest float is exact for a square, and at most 1 too large for any other.
    fn isqrt(self) -> Self {
        require(!self.is_negative(), "argument of integer square root cannot be negative");
        let square = self.bits();
        let root = cast::<Int<u64>, _>(cast::<Real, _>(square).sqrt()).min(int(u32::MAX.into()));
        cast(root - Int::from(gt(root * root, square)))
    }

    fn checked_neg(self) -> Maybe<Self> {
        Self::constant(0).checked_sub(self)
    }

    fn checked_mul(self, other: Self) -> Maybe<Self> {
        let [a, b, limit] = [self, other, self.limit_of_product(other)].map(|it| it.abs().bits());
        (eq(a, int(0)) | le(b, limit / a.max(int(1)))).then_some(self * other)
    }

    fn saturating_mul(self, other: Self) -> Self {
        self.checked_mul(other).unwrap_or(self.limit_of_product(other))
    }

    fn checked_div(self, divisor: Self) -> Maybe<Self> {
        self.can_divide_by(divisor).then(|| self / divisor)
    }

    fn checked_rem(self, divisor: Self) -> Maybe<Self> {
        self.can_divide_by(divisor).then(|| self % divisor)
    }

    fn wrapping_add_signed(self, other: Int<T::Signed>) -> Self {
        self + cast::<Self, _>(other)
    }

    fn checked_add_signed(self, other: Int<T::Signed>) -> Maybe<Self> {
        let size = cast(other.abs());
        other.is_negative().select(self.checked_sub(size), self.checked_add(size))
    }

    fn saturating_add_signed(self, other: Int<T::Signed>) -> Self {
        let size = cast(other.abs());
        other.is_negative().select(self.saturating_sub(size), self.saturating_add(size))
    }
}

trait Bits<T: Integer>: Sized {
    fn bits(self) -> Int<u64>;
    fn width() -> Int<u32>;
    fn filled_down(self) -> Self;
    fn limit_of_product(self, other: Self) -> Self;
    fn can_divide_by(self, divisor: Self) -> Bool;
}

impl<T: Integer> Bits<T> for Int<T> {
    /// Its bits, with zeros above them.
    fn bits(self) -> Int<u64> {
        cast(cast::<Int<T::Unsigned>, _>(self))
    }

    fn width() -> Int<u32> {
        int(u32::from(T::BITS))
    }

    /// Its highest bit that is set, and all below that.
    fn filled_down(self) -> Self {
        let steps = 0..T::BITS.ilog2();
        cast(steps.fold(self.bits(), |bits, step| bits | (bits >> int(1 << step))))
    }

    /// The greatest or the least value, whichever has the sign of a product.
    fn limit_of_product(self, other: Self) -> Self {
        (self.is_negative() ^ other.is_negative()).select(!Self::greatest(), Self::greatest())
    }

    fn can_divide_by(self, divisor: Self) -> Bool {
        let is_minus_one = divisor.is_negative() & eq(divisor, Self::constant(-1));
        ne(divisor, Self::constant(0)) & !(is_minus_one & eq(self, !Self::greatest()))
    }
}
