//! The object kinds of `tilt.dev/v1alpha1`, and their validation.
