//! Typed access to the rows that a query returned.
//!
//! A short row is read as a tuple, which must have as many fields as the query has columns. A longer
//! one is read by column name into a [`row_struct!`](crate::row_struct). Either way the columns are
//! matched once for all rows, and a mismatch is an error.

use tokio_postgres::{Row, types::FromSql};

use crate::{Error, Result};

/// The result of a query.
#[derive(Debug, Default)]
pub struct Rows(pub(crate) Vec<Row>);

impl Rows {
    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Splits the result into its rows, for those that must be read in different ways.
    pub fn each(self) -> impl Iterator<Item = Self> {
        self.0.into_iter().map(|row| Self(vec![row]))
    }

    /// Every row.
    pub fn all<'a, T: FromRow<'a>>(&'a self) -> Result<Vec<T>> {
        let (indexes, mut all) = (self.locate(T::COLUMNS)?, Vec::with_capacity(self.len()));
        for row in &self.0 {
            all.push(T::from_row(&mut Fields { row, indexes: indexes.iter() })?);
        }
        Ok(all)
    }

    /// The first row, if there is one.
    pub fn first<'a, T: FromRow<'a>>(&'a self) -> Result<Option<T>> {
        let indexes = self.locate(T::COLUMNS)?;
        let read = |row| T::from_row(&mut Fields { row, indexes: indexes.iter() });
        self.0.first().map(read).transpose()
    }

    /// The row of a query that always returns one.
    pub fn one<'a, T: FromRow<'a>>(&'a self) -> Result<T> {
        self.first()?.ok_or_else(|| Error::Database("a query returned no row".into()))
    }

    /// Every value of a query that has one column.
    pub fn column<'a, T: FromSql<'a>>(&'a self) -> Result<Vec<T>> {
        self.locate(Columns::Count(1))?;
        self.0.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    /// The first value of a query that has one column, if there is a row.
    pub fn first_value<'a, T: FromSql<'a>>(&'a self) -> Result<Option<T>> {
        Ok(self.first()?.map(|(value,)| value))
    }

    /// The value of a query that always returns one row of one column.
    pub fn value<'a, T: FromSql<'a>>(&'a self) -> Result<T> {
        self.one().map(|(value,)| value)
    }

    /// The index of each wanted column.
    fn locate(&self, wanted: Columns) -> Result<Vec<usize>> {
        let Some(columns) = self.0.first().map(Row::columns) else { return Ok(Vec::new()) };
        let index = |name: &&str| columns.iter().position(|column| column.name() == *name);
        let indexes = match wanted {
            Columns::Count(count) => (count == columns.len()).then(|| (0..count).collect()),
            Columns::Named(names) => names.iter().map(index).collect(),
        };
        indexes.ok_or_else(|| {
            let found = Vec::from_iter(columns.iter().map(|column| column.name()));
            Error::Database(format!("expected the columns {wanted:?}, but found {found:?}"))
        })
    }
}

/// The columns that a [`FromRow`] type reads.
#[derive(Clone, Copy, Debug)]
pub enum Columns {
    /// Exactly this many, in order.
    Count(usize),
    /// These, wherever they are in the row.
    Named(&'static [&'static str]),
}

/// A type that can be read from a row.
pub trait FromRow<'a>: Sized {
    /// The columns that it reads with [`Fields::read`].
    const COLUMNS: Columns = Columns::Named(&[]);

    /// Reads one value for each of those columns.
    fn from_row(fields: &mut Fields<'a, '_>) -> Result<Self>;
}

/// The values of one row, in the order of [`FromRow::COLUMNS`].
pub struct Fields<'a, 'i> {
    row: &'a Row,
    indexes: std::slice::Iter<'i, usize>,
}

impl<'a> Fields<'a, '_> {
    /// Reads the next value.
    pub fn read<T: FromSql<'a>>(&mut self) -> Result<T> {
        Ok(self.row.try_get(self.indexes.next().copied().unwrap_or(usize::MAX))?)
    }

    /// Reads a value by its column's name, which is looked up again for each row.
    pub fn named<T: FromSql<'a>>(&self, column: &str) -> Result<T> {
        Ok(self.row.try_get(column)?)
    }
}

macro_rules! tuples {
    ($($count:literal: $($field:ident)+;)+) => {$(
        impl<'a, $($field: FromSql<'a>),+> FromRow<'a> for ($($field,)+) {
            const COLUMNS: Columns = Columns::Count($count);

            fn from_row(fields: &mut Fields<'a, '_>) -> Result<Self> {
                Ok(($(fields.read::<$field>()?,)+))
            }
        }
    )+};
}

tuples! { 1: A; 2: A B; 3: A B C; 4: A B C D; 5: A B C D E; }

/// Defines a struct whose fields are read from the columns of the same names.
#[macro_export]
macro_rules! row_struct {
    (
        $(#[$meta:meta])*
        $vis:vis struct $name:ident $(<$borrow:lifetime>)? {
            $($(#[$field_meta:meta])* $field_vis:vis $field:ident: $type:ty,)+
        }
    ) => {
        $(#[$meta])*
        $vis struct $name $(<$borrow>)? {
            $($(#[$field_meta])* $field_vis $field: $type,)+
        }

        impl<'row $(: $borrow, $borrow)?> $crate::sql::FromRow<'row> for $name $(<$borrow>)? {
            const COLUMNS: $crate::sql::Columns =
                $crate::sql::Columns::Named(&[$(stringify!($field)),+]);

            fn from_row(fields: &mut $crate::sql::Fields<'row, '_>) -> $crate::Result<Self> {
                Ok(Self { $($field: fields.read()?),+ })
            }
        }
    };
}
