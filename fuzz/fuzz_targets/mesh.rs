//! Any bytes give a mesh that can be used, or an error that names the file.
#![no_main]

use quadrille::fem::mesh::GmshReader;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let has_links = bytes.windows(9).any(|word| word == b"$Periodic");
    let periodic = has_links.then(|| GmshReader::new().periodic());
    for reader in periodic.into_iter().chain([GmshReader::new()]) {
        let mesh = match reader.parse("any.msh", bytes) {
            Ok(mesh) => mesh,
            Err(error) => {
                assert!(error.to_string().starts_with("any.msh"), "{error}");
                continue;
            }
        };
        assert!(mesh.coordinates().iter().all(|x| x.is_finite()));
        let members = mesh.groups().iter().flat_map(|group| group.entities());
        assert!(members.chain(&mesh.boundary()).all(|entity| entity.cell() < mesh.cell_count()));
        let nodes: usize = mesh.blocks().iter().map(|block| block.nodes().len()).sum();
        if nodes <= 40
            && let Ok(finer) = mesh.refined(1)
        {
            assert!(finer.cell_count() > mesh.cell_count());
        }
    }
});
