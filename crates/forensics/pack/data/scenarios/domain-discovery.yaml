# A program from an archive maps the domain. In the twin the help desk's script checks the host's
# own link to it.
platform: windows
sources: [memory]
inconclusive: [timeline]
values:
  program: <home>\AppData\Local\Temp\<word1>.exe
  malicious: {parent: <explorer>}
  benign: {parent: <fleet>}
procedures:
  - malicious: {trusts: /domain_trusts /all_trusts, groups: group "Domain Admins" /domain}
    benign: {trusts: '/sc_query:<site>', groups: time /domain}
  - malicious: {trusts: /domain_trusts, groups: group "Enterprise Admins" /domain}
    benign: {trusts: '/sc_verify:<site>', groups: config workstation}
  - malicious: {trusts: '/server:<resolver_ip> /domain_trusts /v', groups: group "Schema Admins" /domain}
    benign: {trusts: '/server:<host> /sc_query:<site>', groups: statistics workstation}
steps:
  - run: {image: <program>, parent: <parent>}
  - run: {image: <system32>\nltest.exe, args: <trusts>, parent: <program>}
  - run: {image: <system32>\net.exe, args: <groups>, parent: <program>}
  - malicious: [{connect: {by: <program>, ip: <ip1>}}]
    benign: [{connect: {by: <program>, ip: <manager_ip>}}]
iocs: [{type: path, value: <program>}, {type: ip, value: <ip1>}]
techniques: [T1482, [T1069.002, T1087.002]]
