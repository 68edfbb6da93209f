//! What generated code refers to. Nothing here is part of the public API.

pub use crate::QFunction;
pub use crate::field;
pub use crate::qfunction::entry::{Definition, ParameterAt, Ports, Prepared, qfunction};
pub use crate::qfunction::returned::{Fallible, Outputs, accept, in_order, traced_accept};
pub use crate::trace::assignment::Assign;
pub use crate::trace::constant::lift;
pub use crate::trace::cue::Cue;
pub use crate::trace::flow::{Branch, Call, Join, Scope, fail, require};
pub use crate::trace::generic::{Extent, Generic, Mirror, Using, default};
pub use crate::trace::lookup::{Item, Method, Receiver, constant};
pub use crate::trace::member::{Member, Probe, Untraceable};
pub use crate::trace::message::{fail_showing, require_showing, show};
pub use crate::trace::missing::{Host, functions as missing};
pub use crate::trace::naming::Named;
pub use crate::trace::repeat::{Counter, Loop};
pub use crate::trace::rule::with_rule;
pub use crate::trace::shadowing;
pub use crate::trace::traceable::Data;
pub use crate::trace::traceable::{
    Factory, Kind, Parts, Place, Traceable, Traced, Twin, keep, replace, swap, undefined,
};
pub use crate::trace::tracer::Leaf;
pub use crate::trace::twin::array::{Array, Slice, from_fn, pick_mut, repeated};
pub use crate::trace::twin::compare::{
    Bool, Equal, Ordered, PartlyOrdered, eq, ge, gt, in_sequence, le, lt, ne,
};
pub use crate::trace::twin::complex::Complex;
pub use crate::trace::twin::constructors::columns;
pub use crate::trace::twin::dense;
pub use crate::trace::twin::geometry::isometry::{Isometry, Rotor, Translation};
pub use crate::trace::twin::geometry::point::Point;
pub use crate::trace::twin::integer::{Int, Integer, Primitive, cast, int};
pub use crate::trace::twin::matrix::{Entry, Matrix};
pub use crate::trace::twin::option::{Maybe, choose, none, some};
pub use crate::trace::twin::order::{Order, compare};
pub use crate::trace::twin::pattern::Pointer;
pub use crate::trace::twin::real::{Real, real};
pub use crate::trace::twin::result::{Outcome, err, ok};
pub use crate::trace::twin::sequence::{Fresh, IntoSequence, Range, Sequence};
pub use crate::trace::twin::sequence::{
    Stepped, Total, once, range, range_from, range_inclusive, repeat, repeat_n, sequence,
    successors, zip,
};
pub use crate::trace::twin::subslice::part_mut;
pub use crate::trace::twin::table::Table;
pub use crate::trace::twin::text::{Skipped, SkippedMember, Text, text};
pub use crate::trace::twin::variant::{
    Tag, Variant, Variants, decode_member, encode_member, has_variant_of, is_variant,
    variants_equal,
};
pub use crate::trace::words::{Sink, Source};
pub use quadrille_base::Result;
pub use quadrille_ir::Parameters;
pub use quadrille_macros::qfunction as attribute;

/// The traits whose methods a twin calls.
pub mod prelude {
    pub use crate::trace::lookup::FunctionItem as _;
    pub use crate::trace::lookup::constructors::{
        Call0 as _, Call1 as _, Call2 as _, Call3 as _, Call4 as _, Call5 as _, Call6 as _,
        Call7 as _, Call8 as _,
    };
    pub use crate::trace::naming::{NameNothing as _, NameValue as _};
    pub use crate::trace::traceable::{Parts as _, Place as _, Traceable as _};
    pub use crate::trace::twin::array::Slice as _;
    pub use crate::trace::twin::functions::*;
    pub use crate::trace::twin::pattern::Ends as _;
    pub use crate::trace::twin::sequence::{
        Fresh as _, IntoSequence as _, Sequence as _, StartOther as _,
    };
    pub use crate::trace::twin::variant::Subject as _;
}
