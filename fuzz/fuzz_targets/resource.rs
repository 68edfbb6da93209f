//! Any text gives an error, or a backend whose own resource string opens the same one again.
#![no_main]

use quadrille::Backend;

libfuzzer_sys::fuzz_target!(
    // The GPU backends read their options before they find that they are disabled.
    // SAFETY: no other thread reads the environment yet.
    init: unsafe { std::env::set_var("QUADRILLE_DISABLE_GPU", "1") },
    |resource: &str| match Backend::new(resource) {
        Ok(backend) => {
            assert_eq!(Backend::new(backend.resource()).unwrap().resource(), backend.resource());
        }
        Err(error) => assert!(!error.to_string().is_empty()),
    }
);
