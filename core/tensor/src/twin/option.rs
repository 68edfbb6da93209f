//! The twins of the methods of `Option` and `Result` that follow from the others.

use quadrille_language::__private::{
    Bool, Maybe, Mirror, Outcome, Place, Traced, lift, replace, some,
};

pub trait OptionMethods<T: Traced>: Sized {
    fn as_mut(&mut self) -> Maybe<&mut T>;
    fn and<U>(self, other: Maybe<U>) -> Maybe<U>;
    fn xor(self, other: Self) -> Self;
    fn inspect(self, function: impl FnOnce(&T)) -> Self;
}

impl<T: Traced> OptionMethods<T> for Maybe<T> {
    fn as_mut(&mut self) -> Maybe<&mut T> {
        self.is_some.then_some(&mut self.value)
    }

    fn and<U>(self, other: Maybe<U>) -> Maybe<U> {
        (self.is_some & other.is_some).then_some(other.value)
    }

    fn xor(self, other: Self) -> Self {
        (self.is_some ^ other.is_some).then_some(self.or(other).value)
    }

    fn inspect(self, function: impl FnOnce(&T)) -> Self {
        self.map(|value| function(&value));
        self
    }
}

pub trait OptionWrites<T: Place>: Sized {
    fn take(&mut self) -> Self;
    fn replace(&mut self, value: T) -> Self;
    fn insert(&mut self, value: T) -> &mut T;
    fn get_or_insert(&mut self, value: T) -> &mut T;
    fn get_or_insert_with(&mut self, value: impl FnOnce() -> T) -> &mut T;
}

impl<T: Place> OptionWrites<T> for Maybe<T> {
    fn take(&mut self) -> Self {
        replace(self, lift(&false).then_some(self.value))
    }

    fn replace(&mut self, value: T) -> Self {
        replace(self, some(value))
    }

    fn insert(&mut self, value: T) -> &mut T {
        self.replace(value);
        &mut self.value
    }

    fn get_or_insert(&mut self, value: T) -> &mut T {
        self.insert(self.unwrap_or(value))
    }

    fn get_or_insert_with(&mut self, value: impl FnOnce() -> T) -> &mut T {
        self.insert(self.unwrap_or_else(value))
    }
}

pub trait NestedOption<T>: Sized {
    fn flatten(self) -> Maybe<T>;
}

impl<T> NestedOption<T> for Maybe<Maybe<T>> {
    fn flatten(self) -> Maybe<T> {
        (self.is_some & self.value.is_some).then_some(self.value.value)
    }
}

pub trait OptionOfPair<A, B>: Sized {
    fn unzip(self) -> (Maybe<A>, Maybe<B>);
}

impl<A, B> OptionOfPair<A, B> for Maybe<(A, B)> {
    fn unzip(self) -> (Maybe<A>, Maybe<B>) {
        (self.is_some.then_some(self.value.0), self.is_some.then_some(self.value.1))
    }
}

pub trait OptionOfResult<T: Traced, E: Traced>: Sized {
    fn transpose(self) -> Outcome<Maybe<T>, E>;
}

impl<T: Traced, E: Traced> OptionOfResult<T, E> for Maybe<Outcome<T, E>> {
    fn transpose(self) -> Outcome<Maybe<T>, E> {
        let Outcome { is_ok, value, error } = self.value;
        Outcome { is_ok: !self.is_some | is_ok, value: self.is_some.then_some(value), error }
    }
}

pub trait ResultOfOption<T: Traced, E: Traced>: Sized {
    fn transpose(self) -> Maybe<Outcome<T, E>>;
}

impl<T: Traced, E: Traced> ResultOfOption<T, E> for Outcome<Maybe<T>, E> {
    fn transpose(self) -> Maybe<Outcome<T, E>> {
        let inner = Outcome { is_ok: self.is_ok, value: self.value.value, error: self.error };
        (!self.is_ok | self.value.is_some).then_some(inner)
    }
}

pub trait ResultOfReference<T: Traced, E: Traced>: Sized {
    fn copied(self) -> Outcome<T, E>;
    fn cloned(self) -> Outcome<T, E>;
}

impl<T: Traced, E: Traced> ResultOfReference<T, E> for Outcome<&T, E> {
    fn copied(self) -> Outcome<T, E> {
        self.ok().copied().ok_or(self.error)
    }

    fn cloned(self) -> Outcome<T, E> {
        self.copied()
    }
}

pub trait ResultMethods<T: Traced, E: Traced>: Sized {
    fn is_err_and(self, test: impl FnOnce(E) -> Bool) -> Bool;
    fn unwrap_or_default(self) -> T
    where
        T: Mirror<Plain: Default>;
    fn unwrap_err(self) -> E;
    fn map_or_else<U: Traced>(
        self,
        default: impl FnOnce(E) -> U,
        function: impl FnOnce(T) -> U,
    ) -> U;
    fn and<U: Traced>(self, other: Outcome<U, E>) -> Outcome<U, E>;
    fn or<F: Traced>(self, other: Outcome<T, F>) -> Outcome<T, F>;
    fn as_ref(&self) -> Outcome<&T, &E>;
    fn inspect(self, function: impl FnOnce(&T)) -> Self;
    fn inspect_err(self, function: impl FnOnce(&E)) -> Self;
}

impl<T: Traced, E: Traced> ResultMethods<T, E> for Outcome<T, E> {
    fn is_err_and(self, test: impl FnOnce(E) -> Bool) -> Bool {
        self.err().is_some_and(test)
    }

    fn unwrap_or_default(self) -> T
    where
        T: Mirror<Plain: Default>,
    {
        self.ok().unwrap_or_default()
    }

    fn unwrap_err(self) -> E {
        self.err().expect("called `Result::unwrap_err()` on an `Ok` value")
    }

    fn map_or_else<U: Traced>(
        self,
        default: impl FnOnce(E) -> U,
        function: impl FnOnce(T) -> U,
    ) -> U {
        self.ok().map_or_else(|| default(self.error), function)
    }

    fn and<U: Traced>(self, other: Outcome<U, E>) -> Outcome<U, E> {
        self.and_then(|_| other)
    }

    fn or<F: Traced>(self, other: Outcome<T, F>) -> Outcome<T, F> {
        self.or_else(|_| other)
    }

    fn as_ref(&self) -> Outcome<&T, &E> {
        Outcome { is_ok: self.is_ok, value: &self.value, error: &self.error }
    }

    fn inspect(self, function: impl FnOnce(&T)) -> Self {
        self.ok().inspect(function);
        self
    }

    fn inspect_err(self, function: impl FnOnce(&E)) -> Self {
        self.err().inspect(function);
        self
    }
}
