//! Typed views of untyped references, which cost nothing to make.

/// Declares a struct that is one field and a marker, so that `&Field` can be seen as `&Struct`.
macro_rules! view {
    ($(#[$attribute:meta])* pub struct $name:ident<$($parameter:ident $(= $default:ty)?),*>($field:ident: $inner:ty);) => {
        $(#[$attribute])*
        #[repr(transparent)]
        pub struct $name<$($parameter $(= $default)?),*> {
            pub(crate) $field: $inner,
            marker: std::marker::PhantomData<fn() -> ($($parameter,)*)>,
        }

        #[allow(unsafe_code, dead_code)]
        impl<$($parameter),*> $name<$($parameter),*> {
            #[inline]
            pub(crate) fn wrap($field: $inner) -> Self {
                Self { $field, marker: std::marker::PhantomData }
            }

            #[inline]
            pub(crate) fn view($field: &$inner) -> &Self {
                // SAFETY: the struct is transparent over this field.
                unsafe { &*std::ptr::from_ref($field).cast() }
            }

            /// The field, without running the struct's own destructor.
            #[inline]
            pub(crate) fn unwrap(self) -> $inner {
                let this = std::mem::ManuallyDrop::new(self);
                // SAFETY: `this` is never used or dropped again.
                unsafe { std::ptr::read(&this.$field) }
            }
        }
    };
}
pub(crate) use view;
