use evidence::indicators::attack::{Catalogue, extract};
use serde_json::json;

#[test]
fn revocations_are_followed_to_the_end() {
    let catalogue = Catalogue::bundled();
    assert_eq!(catalogue.resolve("t1070.001"), "T1685.005");
    assert_eq!(catalogue.resolve("T1073"), "T1574.001");
    assert!(catalogue.satisfies("T1685.005", "T1070.001"));
    // A key from before the move still accepts the sub-technique, under either id.
    assert!(catalogue.satisfies("T1070.001", "T1070") && catalogue.satisfies("T1686", "T1562"));
}

#[test]
fn only_a_real_sub_technique_satisfies_its_parent() {
    let catalogue = Catalogue::bundled();
    assert!(catalogue.satisfies("T1071.001", "T1071"));
    assert!(!catalogue.satisfies("T1071.998", "T1071"));
    assert!(!catalogue.satisfies("T1071", "T1071.001"));
    assert!(!catalogue.satisfies("T1071.004", "T1071.001"));
    assert!(catalogue.satisfies("T1999", "T1999"));
}

#[test]
fn ids_are_found_in_urls_and_tags() {
    let text = "attack.t1003.001 https://attack.mitre.org/techniques/T1059/001/ T1110. 20310417T0930 T12345";
    let ids: Vec<_> = extract(text).into_iter().map(|(id, _)| id).collect();
    assert_eq!(ids, ["T1003.001", "T1059.001", "T1110"]);
}

#[test]
fn a_stix_bundle_becomes_a_catalogue_that_survives_storage() {
    let pattern = |number: u32| {
        json!({"type": "attack-pattern", "id": format!("attack-pattern--{number}"), "name": "A\tname",
            "kill_chain_phases": [{"kill_chain_name": "mitre-attack", "phase_name": "execution"}],
            "external_references": [{"source_name": "mitre-attack", "external_id": format!("T{number}")}]})
    };
    let bundle = json!({"type": "bundle", "objects": [
        {"type": "x-mitre-collection", "x_mitre_version": "20.0"}, pattern(1701), pattern(1702),
        {"type": "relationship", "relationship_type": "revoked-by",
         "source_ref": "attack-pattern--1701", "target_ref": "attack-pattern--1702"}]});
    let catalogue = Catalogue::from_stix(&bundle.to_string()).unwrap();
    assert_eq!(
        (catalogue.version(), &*catalogue.resolve("T1701")),
        ("20.0", "T1702")
    );
    assert_eq!(catalogue.to_string().parse(), Ok(catalogue));
    assert!(Catalogue::from_stix(r#"{"objects": []}"#).is_err());
}

#[test]
#[ignore = "needs SIFTLOOP_SAMPLES"]
fn samples_the_catalogue_agrees_with_v19() {
    let samples = std::env::var("SIFTLOOP_SAMPLES").unwrap();
    let listing =
        std::fs::read_to_string(format!("{samples}/attack/enterprise-v19.0.tsv")).unwrap();
    let catalogue = Catalogue::bundled();
    assert_eq!(catalogue.techniques().count(), listing.lines().count() - 1);
    for line in listing.lines().skip(1) {
        let columns: Vec<_> = line.split('\t').collect();
        let (id, successor) = (columns[0], columns[4]);
        assert_eq!(catalogue.get(id).unwrap().name, columns[1]);
        let current = if successor.is_empty() { id } else { successor };
        assert_eq!(catalogue.resolve(id), catalogue.resolve(current));
        assert_eq!(catalogue.resolve(id) == id, successor.is_empty());
    }
}
