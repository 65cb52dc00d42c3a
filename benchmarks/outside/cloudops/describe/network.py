"""Services, their endpoints, and ingresses."""

import re

from outside.cloudops.describe.metadata import metadata
from outside.cloudops.describe.text import Field, Json, comma_list, number_or_name, pairs, present


def service(described: Field) -> Json:
    ports: list[Json] = []
    for field in described:  # the same three names come again for each port
        if field.name not in ("Port", "TargetPort", "NodePort"):
            continue
        name, port, protocol = re.findall(r"(?:(\S+) +)?(\S+)/(\w+)", field.value)[0]
        if field.name == "Port":
            name = "" if name == "<unset>" else name
            ports.append(present(name=name, port=int(port), protocol=protocol))
        else:
            key = "targetPort" if field.name == "TargetPort" else "nodePort"
            ports[-1][key] = number_or_name(port)
    spec = present(
        type=described["Type"].value,
        selector=pairs(comma_list(described["Selector"].value)),
        clusterIP=described["IP"].value,
        clusterIPs=comma_list(described["IPs"].value),
        externalName=described["External Name"].value,
        ports=ports,
        sessionAffinity=described["Session Affinity"].value,
        internalTrafficPolicy=described["Internal Traffic Policy"].value,
        externalTrafficPolicy=described["External Traffic Policy"].value,
    )
    return {"metadata": metadata(described), "spec": spec}


def endpoints(described: Field) -> Json:
    subsets: list[Json] = []
    for field in described["Subsets"]:
        addresses = [{"ip": ip} for ip in comma_list(field.value)]
        if field.name == "Addresses":
            subsets.append(present(addresses=addresses))
        elif field.name == "NotReadyAddresses":
            subsets[-1] |= present(notReadyAddresses=addresses)
        elif field.name == "Ports":
            subsets[-1]["ports"] = [
                present(
                    name=row["Name"].replace("<unset>", ""),
                    port=int(row["Port"]),
                    protocol=row["Protocol"],
                )
                for row in field.rows()
            ]
    return present(metadata=metadata(described), subsets=subsets)


def ingress(described: Field) -> Json:
    rules: list[Json] = []
    for line in described["Rules"].lines()[2:]:  # after the headings and their underlining
        if route := re.match(r"(?:(/\S*) +)?([\w-]+):([\w-]+) \(", line):
            path, name, port = route.groups()
            port = {"number": int(port)} if port.isdigit() else {"name": port}
            backend = {"service": {"name": name, "port": port}}
            rules[-1]["http"]["paths"].append(present(path=path, backend=backend))
        else:
            rules.append(present(host="" if line == "*" else line, http={"paths": []}))
    spec = present(ingressClassName=described["Ingress Class"].value, rules=rules)
    return {"metadata": metadata(described), "spec": spec}
