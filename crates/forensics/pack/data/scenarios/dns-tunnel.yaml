# Account data leaves in the labels of DNS queries. In the twin the supplier's filter looks up file
# hashes.
platform: linux
sources: [pcap]
values:
  malicious: {zone: <domain1>, data: '<user*>:<hex*>', answer: ack <number*>}
  benign: {zone: reputation.<vendor>, data: <hex*>, answer: verdict=clean}
procedures:
  - {queries: {repeat: {times: 20, steps: {lookup: {name: <data|hex>.<zone>, answer: <answer>}}}}}
  - {queries: {repeat: {times: 14, pause: 10, steps: {lookup: {name: <number*>.<data|hex>.<zone>, answer: <answer>}}}}}
  - {queries: {repeat: {times: 9, pause: 90, steps: {lookup: {name: <data|hex>.<data|hex>.c.<zone>, answer: <answer>}}}}}
steps:
  - lookup: {name: <zone>, answer: <ip1>}
  - <queries>
iocs: [{type: domain, value: <domain1>}]
allowed: [{type: ip, value: <ip1>}]
techniques: [T1071.004, [T1048, T1041]]
allowed_techniques: [T1132, T1572]
